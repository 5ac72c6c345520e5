"""Gap filling, for the few methods that cannot pass over a gap. Filled values are never scored."""

import numpy as np


def observed_span(values: np.ndarray) -> slice:
    """From the first observation to the last. Empty if there is none."""
    seen = np.flatnonzero(~np.isnan(values))
    return slice(seen[0], seen[-1] + 1) if len(seen) else slice(0, 0)


def filled(values: np.ndarray, season: int = 1) -> np.ndarray:
    """One series with each gap set to its expected value, given the observations on either side.

    That is the mean at its place in a cycle of `season` steps, plus the bridge of a first-order
    autoregression: close to a straight line over a short gap, and back to the mean inside a long one.
    The first and the last value must be observed.
    """
    seen, gaps = np.flatnonzero(~np.isnan(values)), np.flatnonzero(np.isnan(values))
    if not len(gaps):
        return values
    place = np.arange(len(values)) % season
    counts = np.bincount(place[seen], minlength=season)
    sums = np.bincount(place[seen], values[seen], season)
    cycle = np.where(counts > 0, sums / np.maximum(counts, 1), values[seen].mean())[place]
    anomaly = values - cycle
    memory = np.clip(np.nansum(anomaly[1:] * anomaly[:-1]) / (np.nansum(anomaly**2) + 1e-300), 0, 0.999)
    following = np.searchsorted(seen, gaps)
    before, after = seen[following - 1], seen[following]
    left, right = memory ** (gaps - before), memory ** (after - gaps)
    bridge = left * (1 - right**2) * anomaly[before] + right * (1 - left**2) * anomaly[after]
    anomaly[gaps] = bridge / (1 - (left * right) ** 2)
    return cycle + anomaly
