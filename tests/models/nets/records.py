"""Made-up records. They have the rows of the test kit's panel, so all tests share their compiled programs."""

import numpy as np

from stationcast.core.panel import Panel

KEYS = ("a", "a", "b", "b"), ("precip", "tmean") * 2


def panel_of(values):
    return Panel(
        KEYS[0][: len(values)], KEYS[1][: len(values)], "monthly", 0, np.asarray(values, dtype=float)
    )


def chaos(series, length, seed=0):
    """A quadratic map with a little noise. It has no autocorrelation, so no linear model has any skill."""
    rng = np.random.default_rng(seed)
    values = [rng.uniform(-1, 1, series)]
    for _ in range(length - 1):
        values.append(1 - 2 * values[-1] ** 2)
    return panel_of(10 + np.array(values).T + 0.03 * rng.normal(size=(series, length)))


def noise(series, length, seed=0):
    return panel_of(10 + np.random.default_rng(seed).normal(size=(series, length)))


def hindcasts(model, params, panel, first, predictors=None):
    """Lead-1 members [series, origin, member] and what was observed, from period `first` to the end."""
    known = panel.history(panel.end, predictors)
    members = [model.forecast(params, known.cut(t - 1), 1).members[:, 0] for t in range(first, panel.end + 1)]
    return np.stack(members, axis=1), panel.values[:, first:]


def error(members, observed):
    """The mean squared error, over that of the true mean."""
    return np.mean((members.mean(axis=-1) - observed) ** 2) / observed.var()
