"""Which past periods stand for a target: the same time of year in earlier years."""

import numpy as np

from stationcast.core.calendar import PER_YEAR, Freq

YEARS = 30
NEEDED: dict[Freq, int] = {"monthly": 24, "daily": 365}
"""Observations needed to tell a station's seasons from its weather."""

_NEARBY: dict[Freq, np.ndarray] = {"monthly": np.array([0]), "daily": np.arange(-7, 8)}


def same_season(targets: np.ndarray, years_back: np.ndarray, freq: Freq) -> np.ndarray:
    """Periods [*targets.shape, sample]: the month, or 15 days around the date, `years_back` earlier."""
    centres = targets[..., None] - np.rint(years_back * PER_YEAR[freq]).astype(int)
    return (centres[..., None] + _NEARBY[freq]).reshape(*targets.shape, -1)


def running(origins: np.ndarray | int, targets: np.ndarray, freq: Freq) -> np.ndarray:
    """`same_season` in the latest 30 years that had been observed at the origin."""
    first = np.ceil((targets - origins + _NEARBY[freq][-1]) / np.floor(PER_YEAR[freq])).clip(1)
    return same_season(targets, first[..., None] + np.arange(YEARS), freq)


def mean_of(samples: np.ndarray) -> np.ndarray:
    """The mean of the last axis without its gaps; NaN, and no warning, where there are only gaps."""
    seen = ~np.isnan(samples)
    with np.errstate(invalid="ignore"):
        return np.where(seen, samples, 0).sum(axis=-1) / np.count_nonzero(seen, axis=-1)
