"""Fitting any model and completing its forecast with bounds, a fallback and a status for each series."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stationcast.core.calendar import PERIOD_NAME
from stationcast.core.climatology import NEEDED
from stationcast.core.errors import InputError
from stationcast.core.forecast import LEVELS, MEMBERS, OK, Forecast, quantiles
from stationcast.core.model import Fitted, Model
from stationcast.core.panel import History
from stationcast.models.auto import Auto
from stationcast.run.catalogue import Spec
from stationcast.run.settings import configure, named, settings_of

_WINDOWS = (3, 60)


def fit(spec: Spec, past: History, horizon: int, earlier: Fitted | None = None) -> Fitted:
    """Fit for leads up to `horizon`. A model that has `refit` builds on an `earlier` fit of the same rows."""
    spec.require_extras()
    if earlier is not None and hasattr(spec.model, "refit"):
        model: Any = as_fitted(spec, earlier)
        params = model.refit(earlier.params, past)
    else:
        settings = settings_of(spec.model)
        chosen = {name: horizon for name in named(spec.model, "leads") if settings[name] is None}
        if spec.auto_window:
            chosen |= dict.fromkeys(named(spec.model, "window"), wavelet_window(past))
        model = configure(spec.model, chosen)
        params = model.fit(past)
    keys = tuple(past.keys)
    return Fitted(spec.name, settings_of(model), past.freq, keys, past.predictor_names, past.origin, params)


def as_fitted(spec: Spec, fitted: Fitted) -> Model:
    """The model with the settings that its fit chose."""
    current = settings_of(spec.model)
    return configure(spec.model, {k: v for k, v in fitted.settings.items() if current.get(k) is not v})


def predict(spec: Spec, fitted: Fitted, past: History, horizon: int) -> Forecast:
    """Sorted members [series, lead, MEMBERS] within physical bounds, and a status for every series.

    Where the model gives no finite forecast, `auto` stands in and the status says so. A series that is too
    short even for that stays NaN.
    """
    given = as_fitted(spec, fitted).forecast(fitted.params, past, horizon)
    members = evenly_spaced(given, spec.name, (len(past), horizon))
    status = [remark or OK for remark in given.status or [OK] * len(past)]

    # Sorting has put any NaN or infinity at one end.
    failed = np.flatnonzero(~np.isfinite(members[..., [0, -1]]).all(axis=(1, 2)))
    if len(failed):
        members[failed] = np.nan
        counts = past.counts[failed]
        needed = NEEDED[past.freq]
        for row, count in zip(failed, counts, strict=True):
            if count < needed:
                status[row] = f"too short: {count} {PERIOD_NAME[past.freq]}s observed, {needed} needed"
            else:
                cause = "no finite forecast" if status[row] == OK else status[row]
                status[row] = f"fallback to auto: {cause}"
        if len(rows := failed[counts >= needed]):
            fallback, part = Auto(), past.take(rows)
            members[rows] = np.sort(fallback.forecast(fallback.fit(part), part, horizon).members)

    for flat, value in _constants(past):
        if not np.isnan(members[flat, 0, 0]):
            members[flat], status[flat] = value, "constant series"

    low, high = past.bounds(past.targets(horizon))
    return Forecast(np.clip(members, low[..., None], high[..., None], out=members), tuple(status))


def _constants(past: History) -> Iterator[tuple[int, float]]:
    """Each row that holds one value only, with that value. The latest few periods rule out nearly all."""
    rows = np.arange(len(past))
    for columns in (slice(-12, None), slice(None)):
        values = past.values[rows, columns]
        highest = np.fmax.reduce(values, axis=1, initial=-np.inf)
        level = highest <= np.fmin.reduce(values, axis=1, initial=np.inf)
        rows, highest = rows[level], highest[level]
    return zip(rows[np.isfinite(highest)], highest[np.isfinite(highest)], strict=True)


def evenly_spaced(given: Forecast, name: str, shape: tuple[int, int]) -> np.ndarray:
    """A model's members, checked against [series, lead], as sorted quantiles at `LEVELS`."""
    if not isinstance(given, Forecast):
        raise InputError(
            f"{name}: forecast() gave a {type(given).__name__}. Return stationcast.Forecast(members)."
        )
    members = np.asarray(given.members, dtype=float)
    if members.shape[:-1] != shape or not members.shape[-1] or len(given.status) not in (0, shape[0]):
        raise InputError(
            f"{name}: members have the shape {members.shape}, with {len(given.status)} statuses. They need "
            f"[series, lead, member] = ({shape[0]}, {shape[1]}, any), and a status for every series or none."
        )
    members = np.sort(members)
    with np.errstate(invalid="ignore"):
        return members if members.shape[-1] == MEMBERS else quantiles(members, LEVELS)


def wavelet_window(past: History) -> int:
    from stationcast.analysis.wavelet import dominant_period

    enough = past.counts >= NEEDED[past.freq]
    peaks = [peak for peak in map(dominant_period, past.values[enough][:16]) if np.isfinite(peak)]
    return int(np.clip(round(np.median(peaks or [12])), *_WINDOWS))
