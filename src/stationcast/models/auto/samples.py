"""From observations to the sample that `auto` works on, and from its members back to the variable's units."""

import json
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from stationcast.core.calendar import Freq
from stationcast.core.panel import History
from stationcast.core.variables import describe
from stationcast.models.auto.arrays import Array, namespace
from stationcast.models.auto.memory import BLOCK

PRIORS_FILE = Path(__file__).with_name("priors.json")
TEMPERATURE, RAIN, OTHER = range(3)
LONGEST_FIT: dict[Freq, int] = {"monthly": 40 * BLOCK, "daily": 457 * BLOCK}
"""80 years of months and 30 years of days."""
REMEMBERED: dict[Freq, int] = {"monthly": 8 * BLOCK, "daily": 60 * BLOCK}
"""Six of the longest half-life: a forecast looks back no further."""

_MOISTURE = {"precip": 1, "rh": 1, "sunshine": -1}


@cache
def priors(freq: Freq) -> dict[str, np.ndarray]:
    """One row for each of `kinds`, learnt from records before 2003 by `benchmarks.priors`."""
    learnt = json.loads(PRIORS_FILE.read_text(encoding="utf-8"))[freq]
    return {name: np.array(values, dtype=float) for name, values in learnt.items()}


@lru_cache(64)
def kinds(variables: tuple[str, ...]) -> np.ndarray:
    return np.array(
        [
            RAIN if name == "precip" else TEMPERATURE if describe(name).units == "degC" else OTHER
            for name in variables
        ]
    )


def window(past: History, longest: int) -> np.ndarray:
    """The latest periods in whole blocks, reaching a little before a shorter record."""
    return past.origin + np.arange(1 - min(longest, (past.values.shape[1] // BLOCK + 1) * BLOCK), 1)


def transformed(past: History, periods: np.ndarray) -> np.ndarray:
    """Values [series, period] per day, so that February's shortness is not taken for a season.

    Rain is on a square-root scale, where it is nearly symmetric.
    """
    values = past.at(periods) / past.days(periods)
    rain = kinds(past.variables) == RAIN
    values[rain] = np.sqrt(values[rain].clip(0))
    return values


def restored(members: Array, kind: Array, days: Array) -> Array:
    """The inverse of `transformed`, for members [series, origin, lead, member]."""
    xp = namespace(members)
    return (
        xp.where((kind == RAIN)[:, None, None, None], xp.maximum(members, 0) ** 2, members) * days[..., None]
    )


def varied(values: np.ndarray) -> np.ndarray:
    """Whether a series changes one step in ten. A stuck sensor or a desert teaches others nothing."""
    changes = np.abs(np.diff(values))
    return np.count_nonzero(changes > 0, axis=1) > 0.1 * np.count_nonzero(changes >= 0, axis=1)


def relations(past: History, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Sample.alike` and `Sample.partners` among the usable series."""
    station, variable = (
        np.unique(names, return_inverse=True)[1] for names in (past.stations, past.variables)
    )
    others = usable & ~np.eye(len(past), dtype=bool)
    signs = np.array(
        [kinds(past.variables) == TEMPERATURE, [_MOISTURE.get(name, 0) for name in past.variables]]
    )
    partners = (others & (station[:, None] == station)) * signs[:, None]
    alike = (others & (variable[:, None] == variable)).astype(float)
    return alike, partners / np.maximum(np.abs(partners).sum(axis=-1, keepdims=True), 1)
