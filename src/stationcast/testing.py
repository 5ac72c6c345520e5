"""A test kit for any model: `check_model("package.module:name")` raises AssertionError at the first fault."""

from dataclasses import replace
from typing import Any

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR, Freq
from stationcast.core.errors import InputError
from stationcast.core.model import Params
from stationcast.core.panel import Panel
from stationcast.run import catalogue
from stationcast.run.catalogue import Spec
from stationcast.run.fitting import as_fitted, evenly_spaced, fit

_HORIZON = 3


def sample_panel(freq: Freq = "monthly", years: int = 20, seed: int = 0) -> Panel:
    """Temperature and rain at two stations from 1990 on: a season, AR(1) anomalies and a few gaps."""
    rng = np.random.default_rng(seed)
    periods = calendar.period("1990", freq) + np.arange(round(years * PER_YEAR[freq]))
    anomalies = rng.normal(size=(4, len(periods)))
    for step in range(1, len(periods)):
        anomalies[:, step] += 0.5 * anomalies[:, step - 1]
    values = 12 - 8 * calendar.harmonics(periods, freq, 1)[:, 1] + anomalies
    values[::2] = np.maximum(values[::2] + 2 * anomalies[::2] - 6, 0) * calendar.days_in(periods, freq) / 5
    values[2:, rng.choice(len(periods) - 1, len(periods) // 40)] = np.nan
    return Panel(("a", "a", "b", "b"), ("precip", "tmean") * 2, freq, int(periods[0]), values)


def check_model(which: Any, freq: Freq = "monthly", **settings: Any) -> None:
    """Check a model's shapes, that it is repeatable and can be saved, and that it cannot see the future.

    A model gets only the past, so a leak needs a side door: state kept between calls, or a file of its own.
    The kit lets it see a later, very different record, and then asks for the earlier forecast again.
    """
    spec = catalogue.model(which, **settings)
    panel = sample_panel(freq, 20 if freq == "monthly" else 3)
    origin = panel.end - 14

    first, params = _members(spec, panel, origin)
    _require(np.isfinite(first).all(), "it gave NaN or infinity for an ordinary series")
    _require((np.ptp(first[1::2], axis=-1) > 0).all(), "its members have no spread")
    for name, array in params.items():
        saveable = isinstance(array, np.ndarray | np.generic) and array.dtype != object
        _require(saveable, f"params[{name!r}] is not a NumPy array of numbers or text, so it cannot be saved")
    _require(
        np.array_equal(first, _members(spec, panel, origin)[0]), "two runs differ: draw from a fixed seed"
    )

    altered = replace(panel, values=np.where(panel.periods > origin, panel.values * 100, panel.values))
    _members(spec, altered, altered.end)
    _require(
        np.array_equal(first, _members(spec, altered, origin)[0]),
        "it leaks: a forecast changed when only later values did",
    )

    awkward = panel.values.copy()
    awkward[0], awkward[1, :-20] = np.nan, np.nan
    others = _members(spec, replace(panel, values=awkward), origin)[0][2:]
    _require(np.isfinite(others).all(), "an empty or short series spoilt the forecasts of the others")


def _members(spec: Spec, panel: Panel, origin: int) -> tuple[np.ndarray, Params]:
    """Fits before the origin, as a backtest does, and forecasts without any fallback."""
    fitted = fit(spec, panel.history(origin - 2), _HORIZON)
    given = as_fitted(spec, fitted).forecast(fitted.params, panel.history(origin), _HORIZON)
    try:
        return evenly_spaced(given, spec.name, (len(panel), _HORIZON)), fitted.params
    except InputError as error:
        raise AssertionError(str(error)) from error


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise AssertionError(f"The model fails the kit: {fault}.")
