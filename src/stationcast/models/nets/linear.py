"""The linear forecast that a pooled network starts from, and adds to.

At a station, most of what can be predicted is a weak linear signal, which a few hundred noisy months cannot
teach a network from scratch. It is fitted in closed form: first for each variable over all stations, around
a prior, and then for each series, around that.
"""

from typing import NamedTuple

import numpy as np

from stationcast.core.calendar import Freq
from stationcast.core.model import Params, nest, unnest
from stationcast.core.panel import History
from stationcast.models.nets import outside
from stationcast.models.nets.inputs import LIMIT, Inputs, rows_by_variable

# Priors for the columns of `Inputs.regressors`: own averages, the group's less those, seasonal terms, and
# other variables. They were chosen on years before 2003.
_MEAN = {"precip": np.array([0.06, 0.0, 0.02, 0.05, 0.1]), "": np.array([0.22, 0.17, 0.18, 0.15, 0.22])}
_FADING = np.array([0.3, 0.7, 0.9, 0.97, 1])
"""What is left of each mean after one more lead."""
_SPREAD = np.array([0.04, 0.04, 0.06, 0.06, 0.1, 0.05, 0.05, 0.1, 0.1, 0.1, *[0.016, 0.05, 0.016] * 2, 0.03])
_SERIES_SHARE = 0.2
"""A series' spread around its variable's coefficients, as a share of theirs."""
_WIDER = np.array([1, 4, 16])
_LOG_ODDS = np.array([0.0, -9, -13])
"""A record unlike those behind the priors, such as one of days, can call for ones this much wider."""
_RUN: dict[Freq, float] = {"monthly": 1, "daily": 5}
"""Neighbouring errors that count as one, beyond lead 1."""
_CHANCE = 3.0
"""Standard errors by which an outside series must beat chance before it gets any weight."""


class _Cases(NamedTuple):
    """One lead's `targets` [series, time] and their `weights`, which average 1. Both are 0 at a gap."""

    targets: np.ndarray
    weights: np.ndarray

    def moments(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each series' normal equations for `columns` [series, time, column]."""
        weighted = (columns * self.weights[..., None]).swapaxes(1, 2)
        return weighted @ columns, (weighted @ self.targets[..., None])[..., 0]

    def less(self, predicted: np.ndarray) -> "_Cases":
        return _Cases((self.targets - predicted) * (self.weights > 0), self.weights)

    def variance(self) -> np.ndarray:
        """Each series' mean square, which leans towards 1 in a short record."""
        return ((self.weights * self.targets**2).sum(axis=1) + 2) / (self.weights.sum(axis=1) + 2)

    def likeness(self) -> float:
        """The mean squared correlation over all pairs of series: 1 / the number of independent ones."""
        scaled = self.targets * np.sqrt(self.weights)
        scaled = scaled[scaled.any(axis=1)]
        scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
        return float(np.mean((scaled @ scaled.T) ** 2)) if len(scaled) else 1.0


def fit(past: History, given: Inputs, targets: np.ndarray, weights: np.ndarray, donor: Params) -> Params:
    """Coefficients [series, lead, column] from anomalies `targets` [series, origin, lead] and their weights.

    What the series of a variable shared in `donor`, another fit, takes the place of the prior.
    """
    regressors, leads = given.regressors(), targets.shape[-1]
    scaling = outside.fit(past, leads)
    indices, guidance = outside.standardise(scaling, past, len(past.periods))
    own = np.zeros((len(past), leads, regressors.shape[-1]))
    extra = np.zeros((len(past), leads, 1 + 3 * (len(indices) + len(guidance))))
    shared = {}
    for variable, rows in rows_by_variable(past).items():
        columns, saved = regressors[rows], donor.get(f"shared/{variable}", np.empty(0))
        shared[variable] = np.zeros(own.shape[1:])
        for step in range(leads):
            mean = saved[step] if step < len(saved) else _prior(variable, own.shape[-1], step + 1)
            cases = _Cases(np.nan_to_num(targets[rows, :, step]).clip(-LIMIT, LIMIT), weights[rows, :, step])
            run = run_length(past.freq, step + 1)
            shared[variable][step], own[rows, step] = _regress(columns, cases, mean, run)
            if extra.shape[-1] > 1:
                so_far = _apply(columns, own[rows, step])
                terms = outside.columns(indices, guidance[:, rows, step], given.season[rows], so_far)
                extra[rows, step] = _regress_outside(terms, cases.less(so_far), run)
    return {"own": own, "outside": extra} | nest("shared", shared) | nest("scaling", scaling)


def predict(params: Params, past: History, given: Inputs) -> np.ndarray:
    """Anomalies [series, origin, lead] from the last origins, as many as `given` has."""
    found = given.regressors() @ params["own"].swapaxes(1, 2)
    if len(steps := np.flatnonzero(params["outside"].any(axis=(0, 2)))):
        indices, guidance = outside.standardise(unnest("scaling", params), past, found.shape[1])
        for step in steps:
            terms = outside.columns(indices, guidance[:, :, step], given.season, found[..., step])
            found[..., step] += _apply(terms, params["outside"][:, step])
    return found


def _prior(variable: str, columns: int, lead: int) -> np.ndarray:
    own = _MEAN.get(variable, _MEAN[""]) * _FADING ** (lead - 1)
    return np.pad(own, (0, columns - len(own)))


def _regress(
    regressors: np.ndarray, cases: _Cases, mean: np.ndarray, run: float
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients for one variable: those that its series share, and each one's own [series, regressor]."""
    spread = _SPREAD.take(range(len(mean)), mode="clip")
    gram, moment = cases.moments(regressors)
    noise = (
        run
        * cases.less(_apply(regressors, _ridge(gram, moment, mean, 1 / (_WIDER[1] * spread) ** 2))).variance()
    )
    gram, moment = gram / noise[:, None, None], moment / noise[:, None]
    share = min(1 / (cases.likeness() * max(cases.weights.any(axis=1).sum(), 1)), 1)
    shared = _posterior(share * gram.sum(axis=0), share * moment.sum(axis=0), mean, spread)
    return shared, _posterior(gram, moment, shared, _SERIES_SHARE * spread)


def _posterior(gram: np.ndarray, moment: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The mean coefficients under a mixture of normal priors, each weighted by its evidence."""
    values, vectors = np.linalg.eigh(gram * spread * spread[:, None])
    surprise = ((moment - gram @ mean) * spread)[..., None, :] @ vectors
    precision = values[..., None, :] + 1.0 / _WIDER[:, None] ** 2
    evidence = _LOG_ODDS + 0.5 * (surprise**2 / precision - np.log(precision * _WIDER[:, None] ** 2)).sum(-1)
    odds = np.exp(evidence - evidence.max(axis=-1, keepdims=True))
    change = (odds[..., None] * surprise / precision).sum(axis=-2) / odds.sum(axis=-1, keepdims=True)
    return mean + spread * (vectors @ change[..., None])[..., 0]


def _regress_outside(columns: np.ndarray, errors: _Cases, run: float) -> np.ndarray:
    """Coefficients [series, column] of outside series on one variable's errors.

    The columns are those of `outside.columns`. A term's prior variance is what it explains beyond chance over
    all the series, so a useless one almost always gets exactly 0. The forecast so far enters with the first
    useful term, which may repeat some of what it says.
    """
    gram, moment = errors.moments(columns)
    # Each score is set against its own scatter, since rain's errors are far from even over the year.
    scatter = run * np.einsum("st,stc->sc", (errors.weights * errors.targets) ** 2, columns**2)
    series = (scatter > 1e-9).sum(axis=0).clip(1)
    explained = (moment**2 / scatter.clip(1e-9)).sum(axis=0) / series
    noise = run * errors.variance()
    gram, moment = gram / noise[:, None, None], moment / noise[:, None]
    information = np.diagonal(gram, axis1=1, axis2=2)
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


def _apply(columns: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Predictions [series, time] from [series, time, column] and [series, column]."""
    return (columns @ coefficients[..., None])[..., 0]


def _ridge(gram: np.ndarray, moment: np.ndarray, mean: np.ndarray, precision: np.ndarray) -> np.ndarray:
    return np.linalg.solve(gram + np.diag(precision), (moment + precision * mean)[..., None])[..., 0]
