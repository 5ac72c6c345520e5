"""What ARIMA and ETS share: the yearly cycle, gaps, predictors and distributions around their filters."""

import json
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError
from stationcast.core.forecast import MEMBERS, OK, Forecast
from stationcast.core.model import Params, nest, unnest
from stationcast.core.panel import History
from stationcast.core.parallel import pmap
from stationcast.models.common.anomalies import Anomalies
from stationcast.models.common.filling import observed_span
from stationcast.models.statistical import lead_errors

Record: TypeAlias = dict[str, Any]
"""One series' orders, coefficients and tests, as JSON values. Keys with a leading _ are not shown."""

_FEWEST_VALUES = 24
_WORTH_PROCESSES = 4000  # values; a worker must import the libraries, and is called again at every origin
# A wet month in a desert is thousands of that month's spreads, and would swamp the filter.
_LARGEST_ANOMALY = 8
# Errors are learnt for at least these leads, because a gap before the origin lengthens every lead.
_LEADS = {"monthly": 12, "daily": 30}


class Filtered(NamedTuple):
    """One-step errors [time] (NaN at gaps), then the forecast and the impulse response, both [step]."""

    residuals: np.ndarray
    path: np.ndarray
    response: np.ndarray


class Series(NamedTuple):
    """One row from its first observation to its last, as the filter sees it."""

    values: np.ndarray
    start: int
    freq: Freq
    adjusted: bool
    """Whether the yearly cycle has been taken out."""

    def months(self, steps: np.ndarray) -> np.ndarray:
        """The calendar month, from 0, this many steps after the first value."""
        return calendar.months(self.start + steps, self.freq)


@dataclass(frozen=True)
class Statistical(ABC):
    """A linear filter for each series alone. A subclass estimates it and runs it.

    With `harmonics`, the filter sees standardised anomalies from a harmonic yearly cycle; without, the values
    themselves. `criterion` chooses among orders.
    """

    harmonics: bool | None = None
    criterion: str = "aic"
    leads: int | None = None

    name: ClassVar[str]
    pools: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.harmonics not in (None, True, False):
            raise InputError(f"harmonics is {self.harmonics!r}. Give true or false.")
        if self.criterion not in ("aic", "aicc", "bic"):
            raise InputError(f"criterion is {self.criterion!r}. Give aic, aicc or bic.")

    @abstractmethod
    def _harmonics_by_default(self, freq: Freq) -> bool: ...

    @abstractmethod
    def _estimate(self, series: Series, earlier: Record | None) -> Record:
        """Choose the orders, unless an `earlier` fit has, and fit. '_terms' counts the lags' coefficients."""

    @abstractmethod
    def _filter(self, record: Record, series: Series, steps: int) -> Filtered: ...

    def _remark(self, freq: Freq) -> str:
        return OK

    def fit(self, past: History) -> Params:
        return self._fit(past, [None] * len(past))

    def refit(self, params: Params, past: History) -> Params:
        """New coefficients for the orders that were chosen before."""
        records = map(json.loads, params["records"])
        return self._fit(past, [None if "failure" in record else record for record in records])

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        cycle = unnest("cycle", params)
        learnt = unnest("errors", params)
        jobs = [
            (json.loads(params["records"][row]), {name: array[row] for name, array in learnt.items()}, one)
            for row, one in enumerate(self._rows(cycle, past))
        ]
        done = list(_map(past)(self._forecast_one, [(*job, bool(cycle), horizon) for job in jobs]))
        members = np.array([found for found, _ in done])
        if cycle:
            members = Anomalies().restore(cycle, past, members)
        return Forecast(members, tuple(status for _, status in done))

    def summary(self, params: Params) -> list[Record]:
        """Each series' orders, coefficients, criteria, residual tests and predictors; or its 'failure'."""
        records = map(json.loads, params["records"])
        return [{key: value for key, value in record.items() if key[0] != "_"} for record in records]

    def _fit(self, past: History, earlier: list[Record | None]) -> Params:
        adjusted = self._harmonics_by_default(past.freq) if self.harmonics is None else self.harmonics
        cycle = Anomalies().fit(past) if adjusted else {}
        jobs = [(*job, bool(adjusted)) for job in zip(self._rows(cycle, past), earlier, strict=True)]
        records, learnt = zip(*_map(past)(self._fit_one, jobs), strict=True)
        return {
            "records": np.array([json.dumps(record) for record in records]),
            **nest("cycle", cycle),
            **nest("errors", {name: np.array([one[name] for one in learnt]) for name in learnt[0]}),
        }

    def _rows(self, cycle: Params, past: History) -> list[History]:
        """Each row as a history of its own, with its values and its guidance in the filter's units."""
        if cycle:
            values = Anomalies().standardise(cycle, past).clip(-_LARGEST_ANOMALY, _LARGEST_ANOMALY)
            past = replace(past, values=values, guidance=_standardised_guidance(cycle, past))
        return [past.take([row]) for row in range(len(past))]

    def _fit_one(self, job: tuple[History, Record | None, bool]) -> tuple[Record, dict[str, np.ndarray]]:
        past, earlier, adjusted = job
        series = _series(past, adjusted)
        leads = max(self.leads or 0, _LEADS[past.freq])
        features = 1 + len(_feature_names(past))
        learnt = {
            "spread": np.full((leads, 12), np.nan),
            "shape": np.full((leads, MEMBERS), np.nan),
            "weights": np.zeros((leads, features)),
            "centres": np.zeros((leads, features, 12)),
            "ratio": np.ones(leads),
        }
        if np.count_nonzero(~np.isnan(series.values)) < _FEWEST_VALUES:
            return {"failure": "too few values"}, learnt
        if np.nanmax(series.values) == np.nanmin(series.values):
            return {"failure": "the series is constant"}, learnt
        try:
            with _quiet():
                record = self._estimate(series, earlier)
                filtered = self._filter(record, series, leads)
                record |= _residual_tests(filtered.residuals, record["_terms"], past.freq)
                _learn_errors(learnt, past, series, filtered, record["_terms"], self.leads)
        except (
            Exception
        ) as error:  # the libraries raise bare exceptions, and one series must not stop the rest
            return {"failure": f"could not be fitted ({error})"}, learnt
        used = [
            name
            for name, weight in zip(_feature_names(past), learnt["weights"].T[1:], strict=True)
            if weight.any()
        ]
        return record | {"harmonics": adjusted, "predictors": ", ".join(used)}, learnt

    def _forecast_one(self, job: tuple[Record, Params, History, bool, int]) -> tuple[np.ndarray, str]:
        record, learnt, past, adjusted, horizon = job
        series = _series(past, adjusted)
        if "failure" in record or np.count_nonzero(~np.isnan(series.values)) < _FEWEST_VALUES:
            return np.full((horizon, MEMBERS), np.nan), record.get(
                "failure", f"needs {_FEWEST_VALUES} values"
            )
        gap = past.origin - (series.start + len(series.values) - 1)
        with _quiet():
            _, path, response = self._filter(record, series, gap + horizon)
        steps = gap + np.arange(horizon)
        months = series.months(len(series.values) + steps)
        # Past the last lead that the record can speak for, the spread grows as the model says.
        known = np.minimum(steps, np.count_nonzero(~np.isnan(learnt["spread"][:, 0])) - 1)
        growth = np.sqrt(np.cumsum(response**2))
        spread = learnt["spread"][known, months] * growth[steps] / growth[known]
        centre = path[steps]
        for index in np.flatnonzero(learnt["weights"][:horizon].any(axis=1)).tolist():
            weights, now = (
                learnt["weights"][index],
                np.append(centre[index], _features(past, index + 1)[:, -1]),
            )
            if len(now) == len(weights):
                shift = np.sum(
                    weights * (now - learnt["centres"][index, :, months[index]]), where=weights != 0
                )
                if not np.isnan(shift):
                    centre[index] += shift
                    spread[index] *= learnt["ratio"][index]
        return centre[:, None] + spread[:, None] * learnt["shape"][known], self._remark(past.freq)


def _map(past: History) -> Callable[..., Iterator]:
    return pmap if past.values.size > _WORTH_PROCESSES else map


@contextmanager
def _quiet() -> Iterator[None]:
    """Drop the libraries' warnings. Filters will not do: statsmodels adds its own when it is imported."""
    with warnings.catch_warnings(record=True):
        warnings.simplefilter("ignore")
        yield


def _standardised_guidance(cycle: Params, past: History) -> np.ndarray | None:
    if past.guidance is None:
        return None
    found = np.empty(past.guidance.shape)
    for source, index in product(range(len(found)), range(past.guidance.shape[-1])):
        targets = replace(past, start=past.start + index + 1, values=past.guidance[source, ..., index])
        found[source, ..., index] = Anomalies().standardise(cycle, targets)
    return found


def _series(past: History, adjusted: bool) -> Series:
    span = observed_span(past.values[0])
    return Series(past.values[0, span].copy(), past.start + int(span.start), past.freq, adjusted)


def _feature_names(past: History) -> list[str]:
    sources = 0 if past.guidance is None else len(past.guidance)
    return [*past.predictor_names, *(f"guidance {source + 1}" for source in range(sources))]


def _features(past: History, lead: int) -> np.ndarray:
    """What was known at each origin about this lead: [feature, time]."""
    found = np.full((len(_feature_names(past)), past.values.shape[1]), np.nan)
    if past.predictors is not None:
        found[: len(past.predictors)] = past.predictors
    if past.guidance is not None and lead <= past.guidance.shape[-1]:
        found[len(past.predictor_names) :] = past.guidance[:, 0, :, lead - 1]
    return found


def _learn_errors(
    learnt: dict[str, np.ndarray],
    past: History,
    series: Series,
    filtered: Filtered,
    terms: int,
    horizon: int | None,
) -> None:
    """Fill `learnt` for the leads up to a third of the record, with predictors as far as the `horizon`."""
    count = int(np.count_nonzero(~np.isnan(filtered.residuals)))
    steps = np.arange(len(series.values))
    months = series.months(steps)
    # Errors on the data that were fitted are smaller than those to come. A harmonic cycle has ten terms.
    fitted = min(terms + 10 * series.adjusted, count // 2)
    optimism = np.sqrt((count + fitted) / (count - fitted))
    response = filtered.response[: max(count // 3, 1)]
    for index, errors in enumerate(lead_errors.errors_by_lead(filtered.residuals, response)):
        lead = index + 1
        run = lead if series.freq == "daily" else 1
        spread, learnt["shape"][index] = lead_errors.distribution(errors, months, run)
        learnt["spread"][index] = spread * optimism
        if _feature_names(past) and lead <= (horizon or lead):
            origins = series.start - past.start + steps - lead
            outside = np.where(origins >= 0, _features(past, lead)[:, origins.clip(0)], np.nan)
            features = np.vstack([series.values - errors, outside])
            found = lead_errors.correction(errors, features, months, 2 * lead - 1)
            learnt["weights"][index], learnt["centres"][index], learnt["ratio"][index] = found


def _residual_tests(residuals: np.ndarray, terms: int, freq: Freq) -> Record:
    """Ljung-Box (a large p: the residuals look independent) and Jarque-Bera (they look normal)."""
    from statsmodels.stats.diagnostic import acorr_ljungbox
    from statsmodels.stats.stattools import jarque_bera

    seen = residuals[~np.isnan(residuals)]
    lags = max(min(24 if freq == "monthly" else 10, len(seen) // 5), terms + 1)
    return {
        "residuals": len(seen),
        "residual_sd": float(seen.std()),
        "ljung_box_lags": lags,
        "ljung_box_p": float(acorr_ljungbox(seen, [lags], model_df=terms)["lb_pvalue"].iloc[0]),
        "ljung_box_lag1_p": float(acorr_ljungbox(seen, [1])["lb_pvalue"].iloc[0]),
        "jarque_bera_p": float(jarque_bera(seen)[1]),
    }
