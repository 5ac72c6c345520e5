"""Correlation in time. Gaps are left out pair by pair, and never filled."""

import numpy as np

from stationcast.core.climatology import mean_of

_FEWEST_PAIRS = 8


def autocorrelation(values: np.ndarray, lags: int) -> np.ndarray:
    """The sample autocorrelation [..., lag] of series [..., time], at lags 0 to `lags`.

    Each lag's mean product is tapered by (n - lag) / n, which gives the usual estimate where there is no gap.
    """
    centred = values - mean_of(values)[..., None]
    seen, centred = (~np.isnan(centred)).astype(float), np.nan_to_num(centred)
    span = seen.shape[-1] - seen.argmax(axis=-1) - seen[..., ::-1].argmax(axis=-1)
    found = np.full((*values.shape[:-1], lags + 1), np.nan)
    for lag in range(min(lags + 1, values.shape[-1])):
        later, earlier = slice(lag, None), slice(values.shape[-1] - lag)
        pairs = np.vecdot(seen[..., later], seen[..., earlier])
        products = np.vecdot(centred[..., later], centred[..., earlier])
        found[..., lag] = products / np.where(pairs >= _FEWEST_PAIRS, pairs, np.nan) * (1 - lag / span)
    return found / np.where(varies(values), found[..., 0], np.nan)[..., None]


def lag_correlations(values: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """Pearson's r of each series [series, time] with each one `lag` steps earlier, and the count of pairs.

    Both are [series, leading series, lag], at lags 0 to `lags`.
    """
    centred = np.where(varies(values)[:, None], values - mean_of(values)[:, None], np.nan)
    seen, centred = (~np.isnan(centred)).astype(float), np.nan_to_num(centred)
    powers = np.concatenate([seen, centred, centred**2])
    count, length = values.shape
    sums = np.stack(
        [powers[:, lag:] @ powers[:, : max(length - lag, 0)].T for lag in range(lags + 1)], axis=-1
    ).reshape(3, count, 3, count, lags + 1)
    pairs = sums[0, :, 0]
    means = sums / np.where(pairs >= _FEWEST_PAIRS, pairs, np.nan)[:, None]
    later, earlier = means[1, :, 0], means[0, :, 1]
    variances = (means[2, :, 0] - later**2) * (means[0, :, 2] - earlier**2)
    r = (means[1, :, 1] - later * earlier) / np.sqrt(np.where(variances > 0, variances, np.nan))
    return r.clip(-1, 1), pairs.astype(int)


def correlation_p(r: np.ndarray, pairs: np.ndarray, memory: np.ndarray) -> np.ndarray:
    """Two-sided p of a correlation, where `memory` is the product of the two lag-1 autocorrelations.

    The effective number of pairs is that of Bretherton et al. (1999).
    """
    from scipy.special import stdtr

    memory = memory.clip(0, 0.99)
    freedom = np.maximum(pairs * (1 - memory) / (1 + memory) - 2, 1)
    return 2 * stdtr(freedom, -np.abs(r) * np.sqrt(freedom / np.maximum(1 - r**2, 1e-300)))


def varies(values: np.ndarray) -> np.ndarray:
    """Whether each series [..., time] holds more than one value, rounding errors aside."""
    low, high = (
        np.fmin.reduce(values, axis=-1, initial=np.inf),
        np.fmax.reduce(values, axis=-1, initial=-np.inf),
    )
    return high - low > 1e-12 * (1 + np.minimum(np.abs(high), 1e300))


def detrended(values: np.ndarray) -> np.ndarray:
    """One series less its least-squares line. Gaps stay NaN."""
    steps = np.where(np.isnan(values), np.nan, np.arange(len(values)))
    steps -= np.nanmean(steps)
    return values - np.nanmean(values) - steps * np.nansum(steps * values) / np.nansum(steps**2)
