from ._all_states import translate_all as translate_all
from ._augment import augment as augment
from ._cyclegan import CycleGANTranslator as CycleGANTranslator
from ._reconstructor import SensorReconstructor as SensorReconstructor
from ._report import fidelity_report as fidelity_report
from ._spectral import SpectralTranslator as SpectralTranslator
from ._stargan import StarGANTranslator as StarGANTranslator
from ._transfer import TransferTranslator as TransferTranslator
