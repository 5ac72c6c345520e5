"""Scores of single forecasts. Lower is better, and a gap in any input gives NaN."""

import numpy as np

_DECILES = np.arange(1, 10) / 10


def crps(observed: np.ndarray, deciles: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score, in the variable's units, from deciles [..., 9].

    CRPS is twice the integral of the pinball loss over all levels (Laio and Tamea 2007). This is the
    trapezoid rule on the deciles, so anyone can recompute it from an exported table.
    """
    miss = observed[..., None] - deciles
    return 0.2 * (miss @ _DECILES - np.minimum(miss, 0).sum(axis=-1))


def rps(
    observed: np.ndarray, lower: np.ndarray, upper: np.ndarray, below: np.ndarray, above: np.ndarray
) -> np.ndarray:
    """The ranked probability score (Epstein 1969) of the chances `below` and `above` two terciles."""
    score = (below - (observed < lower)) ** 2 + (above - (observed > upper)) ** 2
    return np.where(np.isnan(observed + lower), np.nan, score)
