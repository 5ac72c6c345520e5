"""The default model. docs/models.md describes it."""

from dataclasses import dataclass

import numpy as np

from stationcast.core.calendar import Freq
from stationcast.core.climatology import NEEDED
from stationcast.core.forecast import OK, Forecast
from stationcast.core.model import Params, nest, unnest
from stationcast.core.panel import History
from stationcast.models.auto import method, outside, samples
from stationcast.models.auto.arrays import Sample

# The leads that are fitted. Those between are interpolated, and later ones are like the last.
_LEADS: dict[Freq, np.ndarray] = {
    "monthly": np.array([1, 2, 3, 4, 6, 12, 23]),
    "daily": np.array([1, 2, 3, 4, 5, 7, 10, 15, 30, 90, 300]),
}
_OUTSIDE_LEADS: dict[Freq, int] = {"monthly": 12, "daily": 30}


@dataclass(frozen=True)
class Auto:
    """A shrunk climatology and trend, plus a regression on fading averages of anomalies, with learnt priors.

    With `share`, stations learn from each other and a station's variables inform each other.
    """

    share: bool = True

    def fit(self, past: History) -> Params:
        periods = samples.window(past, samples.LONGEST_FIT[past.freq])
        values = samples.transformed(past, periods)
        usable = np.count_nonzero(~np.isnan(values), axis=1) >= NEEDED[past.freq]
        if not usable.any():
            return {"usable": usable}
        alike, partners = samples.relations(past, usable & samples.varied(values) & self.share)
        sample = _sample(values, usable, alike, partners, periods, past.freq)
        priors, kind, leads = self.priors(past.freq), samples.kinds(past.variables), _LEADS[past.freq]
        fitted, training = method.fit({name: rows[kind] for name, rows in priors.items()}, sample, leads)
        if past.predictors is not None or past.guidance is not None:
            coefficients = fitted["coefficients"] @ _between(leads, _OUTSIDE_LEADS[past.freq])
            fitted |= nest("outside", outside.fit(past, sample, training, coefficients))
        kept = nest("prior", {name: priors[name] for name in method.FORECAST_PRIORS})
        return {
            **fitted,
            **kept,
            "usable": usable,
            "partners": partners,
            "leads": leads,
            "origin": np.array(past.origin),
        }

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        usable = params["usable"]
        status = tuple(np.where(usable, OK, "too short when it was fitted").tolist())
        if not usable.any():
            return Forecast(np.full((len(past), horizon, 1), np.nan), status)
        periods = past.origin + np.arange(1 - samples.REMEMBERED[past.freq], 1)
        sample = _sample(
            samples.transformed(past, periods), usable, None, params["partners"], periods, past.freq
        )
        kind, leads, origin = samples.kinds(past.variables), np.arange(1, horizon + 1), int(params["origin"])
        prior = {name: params[f"prior/{name}"][kind] for name in method.FORECAST_PRIORS}
        between = _between(params["leads"], horizon)
        fitted = {**params, **{name: params[name] @ between for name in ("coefficients", "growth")}}
        signal = method.signal(prior, fitted, sample, origin, leads, count=1)
        if past.predictors is not None or past.guidance is not None:
            signal = outside.applied(unnest("outside", params), past, signal)
        members = method.members(prior, fitted, sample, origin, leads, signal)
        members = samples.restored(members, kind, past.days(past.targets(horizon))[:, None])[:, 0]
        members[~usable] = np.nan
        return Forecast(members, status)

    def priors(self, freq: Freq) -> Params:
        return samples.priors(freq)


def _sample(
    values: np.ndarray,
    usable: np.ndarray,
    alike: np.ndarray | None,
    partners: np.ndarray,
    periods: np.ndarray,
    freq: Freq,
) -> Sample:
    seen = ~np.isnan(values) & usable[:, None]
    return Sample(np.where(seen, values, 0), seen.astype(float), alike, partners, periods, freq)


def _between(fitted: np.ndarray, horizon: int) -> np.ndarray:
    """Weights [fitted lead, lead] that interpolate on a logarithmic scale."""
    position = np.interp(np.log(np.arange(1, horizon + 1)), np.log(fitted), np.arange(len(fitted)))
    return np.maximum(1 - np.abs(position - np.arange(len(fitted))[:, None]), 0)
