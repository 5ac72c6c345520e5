"""What a model is, and what fitting one gives."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from stationcast.core.calendar import Freq
from stationcast.core.forecast import Forecast
from stationcast.core.panel import History

Params: TypeAlias = Mapping[str, np.ndarray]
"""Arrays of numbers, booleans or text (never objects), so that they are saved without pickling."""


@runtime_checkable
class Model(Protocol):
    """Settings in a frozen dataclass, with two methods.

    `forecast` gets the rows that `fit` got, in the same order, through the same or a later origin; the
    history may begin at another period. Neither method raises over one bad series. Optional:

    - a setting `leads: int | None = None`, which the run sets to the horizon;
    - a setting `seed: int`, which `--seed` sets;
    - `pools = False`, if no series affects another's forecast, so that a stream need not wait for the group;
    - `refit_years`, the years between fits in a backtest (1 if absent);
    - `refit(params, past) -> params`, a cheaper later fit on the same rows;
    - `adapt(params, past) -> params`, fine-tuning on other series (a new fit if absent);
    - `summary(params) -> list[dict]`, one record for each series of what was learnt.
    """

    def fit(self, past: History) -> Params: ...

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast: ...


@dataclass(frozen=True, eq=False)
class Fitted:
    """One model's fit to one group of stations. `settings` are all of the model's, as JSON values."""

    model: str
    settings: Mapping[str, Any]
    freq: Freq
    keys: tuple[tuple[str, str], ...]
    predictor_names: tuple[str, ...]
    trained_through: int
    params: Params


def seed_of(*parts: object) -> int:
    """A 31-bit seed from a seed, series and origin. It is the same in every process and engine."""
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1


def nest(prefix: str, params: Params) -> dict[str, np.ndarray]:
    """A part's arrays under a prefix, to keep them beside those of the model that wraps it."""
    return {f"{prefix}/{name}": array for name, array in params.items()}


def unnest(prefix: str, params: Params) -> dict[str, np.ndarray]:
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in params.items() if name.startswith(start)}
