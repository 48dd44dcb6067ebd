from ._damage import DamageLocator as DamageLocator
from ._fdd import FDD as FDD
from ._features import ModalFeatures as ModalFeatures
from ._modes import Modes as Modes
from ._pairing import pair_modes as pair_modes
from ._ssi import SSI as SSI
