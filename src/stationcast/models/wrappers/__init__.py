"""Models that wrap any other model. Each takes it as `base`."""

from stationcast.models.wrappers.decomposed import Ceemd, Emd, TvfEmd, Wavelet
from stationcast.models.wrappers.residual import Residual
from stationcast.models.wrappers.transfer import Transfer

WRAPPERS = {
    "wavelet": Wavelet,
    "emd": Emd,
    "ceemd": Ceemd,
    "tvf-emd": TvfEmd,
    "residual": Residual,
    "transfer": Transfer,
}
