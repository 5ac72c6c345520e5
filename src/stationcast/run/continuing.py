"""A saved model, run on newer observations or on other stations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stationcast.core.errors import InputError
from stationcast.core.forecast import MEMBERS, OK, Forecast
from stationcast.core.model import Fitted, Model, Params
from stationcast.core.panel import History
from stationcast.run import catalogue
from stationcast.run.catalogue import Spec
from stationcast.run.fitting import evenly_spaced
from stationcast.run.settings import configure


def restore(fits: Sequence[Fitted], named: Spec | None) -> Spec:
    """The model that made these fits. A user's own must be named again, so a file never causes an import."""
    name = fits[0].model
    if named is None and not catalogue.in_catalogue(name) and name not in catalogue.WRAPPERS:
        raise InputError(
            f"This file holds the model {name!r}, which is not in the catalogue. Name it with --model."
        )
    spec = named or catalogue.model(name)
    return replace(spec, model=Continued(spec.model, fits))


class Continued:
    """Forecasts the series that were saved without refitting, and fine-tunes on any others."""

    refit_years = 1000

    def __init__(self, base: Model, fits: Sequence[Fitted]) -> None:
        self.base = base
        self.fits = fits
        self.trained_through = max(fitted.trained_through for fitted in fits)
        self.known = {key for fitted in fits for key in fitted.keys}

    def fit(self, past: History) -> Params:
        saved = self.fits[0]
        if (past.freq, past.predictor_names) != (saved.freq, saved.predictor_names):
            raise InputError(
                f"The saved model needs {saved.freq} data and {_listed(saved.predictor_names)}, but got "
                f"{past.freq} data and {_listed(past.predictor_names)}. "
                "Use the --freq and --predictors of its fit."
            )
        new = self._new_rows(past)
        if not new:
            return {}
        model: Any = configure(self.base, saved.settings)
        return (
            model.adapt(saved.params, past.take(new))
            if hasattr(model, "adapt")
            else model.fit(past.take(new))
        )

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        members = np.full((len(past), horizon, MEMBERS), np.nan)
        status = np.full(len(past), OK, dtype=object)
        row_of = {key: row for row, key in enumerate(past.keys)}
        new = tuple(past.keys[row] for row in self._new_rows(past))
        for fitted in [*self.fits, replace(self.fits[0], keys=new, params=params)]:
            rows = np.array([row_of.get(key, -1) for key in fitted.keys], dtype=int)
            if (here := rows >= 0).any():
                stations, variables = zip(*fitted.keys, strict=True)
                aligned = past.take(rows)
                values = np.where(here[:, None], aligned.values, np.nan)
                aligned = replace(aligned, stations=stations, variables=variables, values=values)
                given = configure(self.base, fitted.settings).forecast(fitted.params, aligned, horizon)
                members[rows[here]] = evenly_spaced(given, fitted.model, (len(rows), horizon))[here]
                status[rows[here]] = np.array(given.status or [OK] * len(rows))[here]
        how = "fine-tuned" if hasattr(self.base, "adapt") else "fitted anew"
        status[[row_of[key] for key in new if status[row_of[key]] == OK]] = f"{how}: not in the saved model"
        return Forecast(members, tuple(map(str, status)))

    def _new_rows(self, past: History) -> list[int]:
        return [row for row, key in enumerate(past.keys) if key not in self.known]


def _listed(predictors: tuple[str, ...]) -> str:
    return f"the predictors {', '.join(predictors)}" if predictors else "no predictors"
