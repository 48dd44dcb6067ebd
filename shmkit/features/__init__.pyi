from ._ae_stats import AEStatFeatures as AEStatFeatures
from ._fusion import HealthIndexFusion as HealthIndexFusion
from ._pca_residual import PCAResidualQ as PCAResidualQ
from ._selector import HealthIndicatorSelector as HealthIndicatorSelector
from ._spectral import SpectralFeatures as SpectralFeatures
