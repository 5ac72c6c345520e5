"""Intervals and tests from scores summed over blocks of time: arrays [row, block], zero where no case fell.

Errors of neighbouring origins, and of neighbouring stations, are alike. Whole blocks are nearly independent.
"""

import numpy as np

_DRAWS = 499


def skill_interval(score: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The 90% block-bootstrap interval [row, 2] of 100 * (1 - score / reference)."""
    blocks = score.shape[1]
    weights = (
        np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), _DRAWS).T.astype(float)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = np.sort((score @ weights) / (reference @ weights))
    defined = np.count_nonzero(np.isfinite(ratios), axis=1, keepdims=True)
    return 100 * (1 - np.take_along_axis(ratios, (defined * [0.95, 0.05]).astype(int), axis=1))


def p_value(gains: np.ndarray, two_sided: bool = False) -> np.ndarray:
    """The chance of so large a sum of paired gains if each block's sign were a coin's toss."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (gains.shape[1], _DRAWS))
    found, drawn = gains.sum(axis=1, keepdims=True), gains @ signs
    if two_sided:
        found, drawn = np.abs(found), np.abs(drawn)
    return (1 + np.count_nonzero(drawn >= found - 1e-9 * np.abs(found), axis=1)) / (1 + _DRAWS)
