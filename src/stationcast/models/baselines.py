"""The forecasts that any model has to beat. All are distributions."""

from dataclasses import dataclass

import numpy as np

from stationcast.core import calendar, climatology
from stationcast.core.calendar import PER_YEAR
from stationcast.core.climatology import NEEDED, mean_of
from stationcast.core.forecast import LEVELS, MEMBERS, Forecast, sample_quantiles
from stationcast.core.model import Params
from stationcast.core.panel import History
from stationcast.models.common.cycles import fit_cycle, terms_of

_HARMONICS = 5


@dataclass(frozen=True)
class Climatology:
    """The values of the same time of year in the last 30 years."""

    pools = False

    def fit(self, past: History) -> Params:
        return {}

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        samples = past.at(climatology.running(past.origin, past.targets(horizon), past.freq))
        members = sample_quantiles(samples, LEVELS)
        # Interpolation shortens the tails. Giving that back to an outermost member keeps the mean exact.
        lost = (mean_of(samples) - members.mean(axis=-1)) * MEMBERS
        members[..., 0] += np.minimum(lost, 0)
        members[..., -1] += np.maximum(lost, 0)
        members[past.counts < NEEDED[past.freq]] = np.nan
        return Forecast(members)


@dataclass(frozen=True)
class Trend:
    """The yearly cycle plus a least-squares line through the last 30 years, with its residuals as spread."""

    pools = False

    def fit(self, past: History) -> Params:
        return _fit_cycle(past, with_trend=True)

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        targets = past.targets(horizon)
        return Forecast(_cycle(params, past, targets)[..., None] + _spread(params, past, targets))


@dataclass(frozen=True)
class Persistence:
    """The yearly cycle of the last 30 years plus the last anomaly, damped by its lag-one correlation."""

    pools = False

    def fit(self, past: History) -> Params:
        params = _fit_cycle(past, with_trend=False)
        periods = _recent(past)
        anomalies = past.at(periods) - _cycle(params, past, periods)
        before, after = anomalies[:, :-1], anomalies[:, 1:]
        damping = mean_of(before * after) / (mean_of(before**2 + after**2) / 2 + 1e-12)
        return {**params, "damping": np.nan_to_num(damping).clip(0, 0.999)}

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        targets = past.targets(horizon)
        seen_at = past.extent()[1]
        anomaly = np.diag(past.at(seen_at) - _cycle(params, past, seen_at))
        kept = params["damping"][:, None] ** (targets - seen_at[:, None])
        centre = _cycle(params, past, targets) + kept * anomaly[:, None]
        return Forecast(centre[..., None] + np.sqrt(1 - kept**2)[..., None] * _spread(params, past, targets))


@dataclass(frozen=True)
class SeasonalNaive:
    """The latest value from the same time of year, with past year-on-year changes as spread."""

    pools = False

    def fit(self, past: History) -> Params:
        periods = _recent(past)
        changes = past.at(periods) - past.at(periods - round(PER_YEAR[past.freq]))
        return {"errors": _seasonal_errors(np.hstack([changes, -changes]), np.tile(periods, 2), past)}

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        targets = past.targets(horizon)
        back = np.rint(np.arange(1, climatology.YEARS + 1) * PER_YEAR[past.freq]).astype(int)
        earlier = past.at(targets[:, None] - back)
        latest = np.take_along_axis(earlier, np.isnan(earlier).argmin(axis=-1)[..., None], axis=-1)
        return Forecast(latest + _spread(params, past, targets))


def _recent(past: History) -> np.ndarray:
    length = np.clip(past.values.shape[1], PER_YEAR[past.freq], climatology.YEARS * PER_YEAR[past.freq])
    return past.origin + np.arange(1 - round(length), 1)


def _fit_cycle(past: History, with_trend: bool) -> Params:
    periods = _recent(past)
    values = past.at(periods)
    terms = terms_of(periods, past.origin, past.freq, _HARMONICS)
    terms[:, -1] *= with_trend
    cycle, residuals = fit_cycle(values, terms)
    count = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    cycle[count[:, 0] < NEEDED[past.freq]] = np.nan
    # Residuals are smaller than the errors of new forecasts, the more so the shorter the record.
    widening = np.sqrt((count + terms.shape[1]) / np.maximum(count - terms.shape[1], 1))
    errors = _seasonal_errors(residuals * widening, periods, past)
    return {"cycle": cycle, "errors": errors, "origin": np.array(past.origin)}


def _cycle(params: Params, past: History, periods: np.ndarray) -> np.ndarray:
    return params["cycle"] @ terms_of(periods, int(params["origin"]), past.freq, _HARMONICS).T


def _seasonal_errors(errors: np.ndarray, periods: np.ndarray, past: History) -> np.ndarray:
    """Quantiles [series, month, member] from each month and its neighbours, or all if those are few."""
    months = calendar.months(periods, past.freq)
    every = sample_quantiles(errors, LEVELS)
    found = []
    for month in range(12):
        near = errors[:, (months - month + 1) % 12 <= 2]
        few = np.count_nonzero(~np.isnan(near), axis=1) < 2 * NEEDED[past.freq]
        found.append(np.where(few[:, None], every, sample_quantiles(near, LEVELS)))
    return np.stack(found, axis=1)


def _spread(params: Params, past: History, targets: np.ndarray) -> np.ndarray:
    return params["errors"][:, calendar.months(targets, past.freq)]
