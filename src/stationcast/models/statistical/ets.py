"""Exponential smoothing with additive errors, on statsforecast."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError
from stationcast.models.common.filling import filled
from stationcast.models.statistical.base import Filtered, Record, Series, Statistical

# statsforecast's letter for each trend, and whether it is damped.
_TRENDS = {None: ("Z", None), "flat": ("N", False), "linear": ("A", False), "damped": ("A", True)}


@dataclass(frozen=True)
class Ets(Statistical):
    """ETS(A, trend, season), where `trend` is 'flat', 'linear', 'damped' or chosen by the criterion.

    Months get seasonal states and days get harmonics. The multiplicative forms are left out, because they
    fail on a dry month or a frost; the spread follows the season instead. Gaps are filled for the filter,
    and left out of the errors.
    """

    trend: str | None = None

    name: ClassVar[str] = "ets"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trend not in list(_TRENDS):
            raise InputError(f"trend is {self.trend!r}. Give flat, linear or damped.")

    def _harmonics_by_default(self, freq: Freq) -> bool:
        return freq == "daily"

    def _estimate(self, series: Series, earlier: Record | None) -> Record:
        from statsforecast.ets import ets_f

        trend, damped = _TRENDS[self.trend if earlier is None else earlier["trend"]]
        seasonal = "Z" if earlier is None else earlier["_components"][2]
        season = _season(series)
        found = ets_f(filled(series.values, season), season, f"A{trend}{seasonal}", damped, ic=self.criterion)
        _, trend, seasonal, damping = found["components"]
        present = {"alpha": True, "beta": trend != "N", "gamma": seasonal != "N", "phi": damping == "D"}
        coefficients = {name: float(found["par"][i]) for i, name in enumerate(present) if present[name]}
        return {
            "order": found["method"],
            "trend": "flat" if trend == "N" else "damped" if damping == "D" else "linear",
            **coefficients,
            **{name: float(found[name]) for name in ("sigma2", "aic", "aicc", "bic")},
            "_components": found["components"],
            "_params": found["par"].tolist(),
            "_start": series.start,
            "_terms": len(coefficients),
        }

    def _filter(self, record: Record, series: Series, steps: int) -> Filtered:
        from statsforecast.ets import pegelsfcast_C, pegelsresid_C

        error, trend, seasonal, damping = record["_components"]
        season = _season(series) if seasonal == "A" else 1
        values = filled(series.values, _season(series))
        params = np.array(record["_params"])
        alpha, beta, gamma, phi = params[:4]
        state = params[4:].copy()
        if series.start != record["_start"]:
            # The initial states belong to another period. They run backwards in time, from the last month.
            cycle = slice(1 + (trend != "N"), None)
            state[cycle] = np.roll(state[cycle], series.start - record["_start"])
            state[0] = values[:12].mean()
        _, residuals, states, _ = pegelsresid_C(
            values, season, state, error, trend, seasonal, damping == "D", alpha, beta, gamma, phi, nmse=1
        )
        path = pegelsfcast_C(
            steps, {"states": states, "components": record["_components"], "par": params, "m": season}
        )

        lags = np.arange(1, steps)
        slope = record.get("beta", 0) * np.cumsum(record.get("phi", 1.0) ** lags)
        response = np.append(1, record["alpha"] + slope + record.get("gamma", 0) * (lags % season == 0))
        return Filtered(np.where(np.isnan(series.values), np.nan, residuals), path, response)


def _season(series: Series) -> int:
    return 12 if series.freq == "monthly" and not series.adjusted else 1
