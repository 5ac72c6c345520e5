"""Levenberg-Marquardt, plain or with Bayesian regularisation (MacKay 1992; Foresee and Hagan 1997)."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

# A step takes time cubic in the shorter side of the Jacobian, and memory for all its cells.
MOST_RANK = 3000
MOST_CELLS = 100_000_000
_FREE_STEPS = 3


class Step(NamedTuple):
    weights: np.ndarray
    squared_error: float
    effective: float
    """How many weights the data determine, against the penalty."""


def steps(
    residuals: Callable[[np.ndarray], np.ndarray],
    jacobian: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray,
    penalty: float = 0.0,
    *,
    bayesian: bool = False,
) -> Iterator[Step]:
    """Steps that lower |residuals|^2 + penalty * |weights|^2, until no damping finds another.

    If `bayesian`, the penalty is set after each step to the ratio of the noise's variance to the weights',
    each estimated from its share of the degrees of freedom. That waits for the first few steps: until then
    any signal still looks like noise, and the penalty would pull every weight to 0 for good.
    """
    damping, errors = 1e-3, residuals(weights)
    if bayesian:
        penalty = max(penalty, 1e-3)
    for taken in count(1):
        if not np.isfinite(slopes := jacobian(weights)).all():
            return
        curvatures, solve = _decompose(slopes)
        slope = slopes.T @ errors + penalty * weights
        cost = errors @ errors + penalty * weights @ weights
        while True:
            tried = weights - solve(slope, damping + penalty)
            tried_errors = residuals(tried)
            if tried_errors @ tried_errors + penalty * tried @ tried < cost:
                break
            damping *= 10
            if damping > 1e10:
                return
        weights, errors, damping = tried, tried_errors, max(damping / 10, 1e-9)
        effective = float(np.sum(curvatures / (curvatures + penalty + 1e-12)))
        if bayesian and taken >= _FREE_STEPS:
            noise = errors @ errors / max(len(errors) - effective, 1)
            penalty = noise * effective / max(weights @ weights, 1e-12)
        yield Step(weights, float(errors @ errors), effective)


def _decompose(slopes: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray, float], np.ndarray]]:
    """The eigenvalues of J'J, and a solver of (J'J + shift) x = b that is cheap for every further shift.

    With more weights than residuals it works on the smaller JJ', by Woodbury's identity.
    """
    wide = slopes.shape[1] > slopes.shape[0]
    values, vectors = np.linalg.eigh(slopes @ slopes.T if wide else slopes.T @ slopes)
    values = values.clip(0)

    def solve(right: np.ndarray, shift: float) -> np.ndarray:
        inner = vectors @ (vectors.T @ (slopes @ right if wide else right) / (values + shift))
        return (right - slopes.T @ inner) / shift if wide else inner

    return values, solve
