"""The shape of the errors, such as the skew of rain and its dry months, by series and calendar month."""

import numpy as np

from stationcast.core.forecast import LEVELS, NORMAL, sample_quantiles
from stationcast.models.nets.inputs import LIMIT

# Independent errors at which a sample gets half the weight against the wider one behind it.
_HALF_TRUST = {"variable": 60, "season": 200, "month": 600}


def error_spread(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of errors [series, time, lead], as [series, lead]. From their mean size, so outliers count little."""
    total = (weights * np.fmin(np.abs(errors), 2 * LIMIT)).sum(axis=1) * np.sqrt(np.pi / 2)
    return (total + 2) / (weights.sum(axis=1) + 2)


def error_quantiles(errors: np.ndarray, months: np.ndarray, run: float) -> np.ndarray:
    """Quantiles [series, 12, member] of one variable's errors [series, time], which have a spread near 1.

    Each series and month leans on that month and its neighbours at all stations, those on the whole year, and
    that on the normal distribution. `months` are the targets', and `run` neighbouring errors count as one.
    """

    def leaning(sample: np.ndarray, wider: np.ndarray, level: str, together: float = 1) -> np.ndarray:
        count = (~np.isnan(sample)).sum(axis=-1, keepdims=True) / run / together
        if not count.any():
            return wider
        trust = count / (count + _HALF_TRUST[level])
        # A sample's own quantiles are too narrow for a new value. These plotting positions are not.
        levels = ((LEVELS * (count * run * together + 1) - 1) / (count * run * together - 1).clip(1)).clip(
            0, 1
        )
        return wider + trust * np.nan_to_num(sample_quantiles(sample, levels) - wider)

    together = np.sqrt(max((~np.isnan(errors)).any(axis=1).sum(), 1))
    year = leaning(errors.ravel(), NORMAL, "variable", together)
    found = np.empty((len(errors), 12, len(LEVELS)))
    for month in range(12):
        season = leaning(errors[:, (months - month + 1) % 12 <= 2].ravel(), year, "season", together)
        found[:, month] = leaning(errors[:, months == month], season, "month")
    return found
