"""The linear forecast that a pooled network starts from, and adds to.

At a station, most of what can be predicted is a weak linear signal, which a few hundred noisy months cannot
teach a network from scratch. It is fitted in closed form: first for each variable over all stations, around
a prior, and then for each series, around that.
"""

from typing import NamedTuple

import numpy as np

from stationcast.core.calendar import Freq

# Priors for the columns of `Inputs.regressors`: own averages, the group's less those, seasonal terms, and
# other variables. They were chosen on years before 2003.
_MEAN = {"precip": np.array([0.02, 0.0, 0.02, 0.05, 0.1]), "": np.array([0.15, 0.1, 0.1, 0.15, 0.15])}
_SPREAD = np.array([0.15, 0.15, 0.2, 0.2, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, *[0.03, 0.05, 0.03] * 2, 0.03])
_SERIES_SHARE = 0.4
_RUN: dict[Freq, float] = {"monthly": 1, "daily": 5}
"""Neighbouring errors that count as one, beyond lead 1."""
_CHANCE = 2.5
"""Standard errors by which an outside series must beat chance before it gets any weight."""


class Cases(NamedTuple):
    """One lead's `targets` [series, time], 0 at a gap, and their `weights`, which average 1 and are 0 there."""

    targets: np.ndarray
    weights: np.ndarray

    def moments(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each series' normal equations for `columns` [series, time, column]."""
        weighted = (columns * self.weights[..., None]).swapaxes(1, 2)
        return weighted @ columns, (weighted @ self.targets[..., None])[..., 0]

    def less(self, predicted: np.ndarray) -> "Cases":
        return Cases((self.targets - predicted) * (self.weights > 0), self.weights)

    def variance(self) -> np.ndarray:
        """Each series' mean square, which leans towards 1 in a short record."""
        return ((self.weights * self.targets**2).sum(axis=1) + 2) / (self.weights.sum(axis=1) + 2)

    def likeness(self) -> float:
        """The mean squared correlation over all pairs of series: 1 / the number of independent ones."""
        scaled = self.targets * np.sqrt(self.weights)
        scaled = scaled[scaled.any(axis=1)]
        scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
        return float(np.mean((scaled @ scaled.T) ** 2)) if len(scaled) else 1.0


def prior(variable: str, columns: int, lead: int) -> np.ndarray:
    own = _MEAN.get(variable, _MEAN[""]) * np.array([0.3, 0.7, 0.9, 0.97, 1]) ** (lead - 1)
    return np.pad(own, (0, columns - len(own)))


def regress(
    regressors: np.ndarray, cases: Cases, mean: np.ndarray, run: float
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients for one variable: those that its series share, and each one's own [series, regressor]."""
    spread = _SPREAD.take(range(len(mean)), mode="clip")
    gram, moment = cases.moments(regressors)
    noise = run * cases.less(apply(regressors, _ridge(gram, moment, 0 * mean, 1 / spread**2))).variance()
    gram, moment = gram / noise[:, None, None], moment / noise[:, None]
    share = min(1 / (cases.likeness() * max(cases.weights.any(axis=1).sum(), 1)), 1)
    shared = _ridge(share * gram.sum(axis=0), share * moment.sum(axis=0), mean, 1 / spread**2)
    return shared, _ridge(gram, moment, shared, 1 / (_SERIES_SHARE * spread) ** 2)


def regress_outside(columns: np.ndarray, errors: Cases, run: float) -> np.ndarray:
    """Coefficients [series, column] of outside series on one variable's errors.

    `columns` are [series, time, 1 + 3 * source]: the forecast so far, then each source alone and times the
    season's sine and cosine. A term's prior variance is what it explains beyond chance over all the series,
    so a useless one almost always gets exactly 0. The forecast so far enters with the first useful term, which
    may repeat some of what it says.
    """
    gram, moment = errors.moments(columns)
    noise = run * errors.variance()
    gram, moment = gram / noise[:, None, None], moment / noise[:, None]
    information = np.diagonal(gram, axis1=1, axis2=2)
    series = (information > 1e-9).sum(axis=0).clip(1)
    explained = (moment**2 / information.clip(1e-9)).sum(axis=0) / series
    likeness = np.maximum(errors.likeness(), 1 / series)
    # The mean of squared scores under chance is a chi-squared, whose cube root is close to normal.
    chance = (1 - 2 * likeness / 9 + _CHANCE * np.sqrt(2 * likeness / 9)) ** 3
    variance = (explained > chance) * (explained - 1) / (information.sum(axis=0) / series).clip(1e-9)
    variance[0] = variance[1:].sum()
    used = np.flatnonzero(variance > 0)
    found = np.zeros(moment.shape)
    found[:, used] = _ridge(
        gram[:, used][:, :, used], moment[:, used], np.zeros(len(used)), 1 / variance[used]
    )
    return found


def run_length(freq: Freq, lead: int) -> float:
    return min(lead, _RUN[freq])


def apply(columns: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Predictions [series, time] from [series, time, column] and [series, column]."""
    return (columns @ coefficients[..., None])[..., 0]


def _ridge(gram: np.ndarray, moment: np.ndarray, mean: np.ndarray, precision: np.ndarray) -> np.ndarray:
    return np.linalg.solve(gram + np.diag(precision), (moment + precision * mean)[..., None])[..., 0]
