"""Made-up records with known answers, and hindcasts of them through the run's own fitting."""

import numpy as np
from scipy.signal import lfilter

from stationcast.core import calendar
from stationcast.core.forecast import LEVELS, quantiles
from stationcast.core.panel import History
from stationcast.run import catalogue, fitting


def red_noise(memory, *shape, seed=0):
    """AR(1) with shocks of variance 1."""
    shocks = np.random.default_rng(seed).normal(size=(*shape[:-1], shape[-1] + 50))
    return lfilter([1], [1, -memory], shocks)[..., 50:]


def season(length, freq="monthly"):
    return 10 - 8 * calendar.harmonics(np.arange(length), freq, 1)[:, 1]


def history(values, variable="tmean", freq="monthly", start=0, **more):
    values = np.array(values, dtype=float, ndmin=2)
    stations = tuple(f"s{row:02}" for row in range(len(values)))
    return History(stations, (variable,) * len(values), freq, start, values, **more)


def issue(name, past, horizon=3, **settings):
    """The forecast, and what the model says of its fit."""
    spec = catalogue.model(name, **settings)
    fitted = fitting.fit(spec, past, horizon)
    summary = spec.model.summary(fitted.params) if hasattr(spec.model, "summary") else None
    return fitting.predict(spec, fitted, past, horizon), summary


def hindcasts(name, past, count, horizon=1, **settings):
    """Members [series, origin, lead, member] and outcomes, from one fit before the last `count` origins."""
    spec = catalogue.model(name, **settings)
    origins = range(past.origin - horizon - count + 1, past.origin - horizon + 1)
    fitted = fitting.fit(spec, past.cut(origins[0]), horizon)
    members = [fitting.predict(spec, fitted, past.cut(origin), horizon).members for origin in origins]
    return np.stack(members, axis=1), past.at(np.array(origins)[:, None] + np.arange(1, horizon + 1))


def loss(members, outcomes):
    """The mean pinball loss of each case."""
    miss = outcomes[..., None] - members
    return np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean(axis=-1)


def coverage(members, outcomes, share):
    """By lead."""
    low, high = np.moveaxis(quantiles(members, [0.5 - share / 2, 0.5 + share / 2]), -1, 0)
    return ((low <= outcomes) & (outcomes <= high)).mean(axis=(0, 1))
