"""What a stream forecasts, and when it refits."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from stationcast import __version__
from stationcast.core.calendar import Freq
from stationcast.run.settings import settings_of
from stationcast.run.task import Task


@dataclass(frozen=True)
class Schedule:
    """`identity` tells one saved model from another.

    A model is fitted at the end of every `refit_every` periods, counted from 1970, so the dates do not
    depend on when the stream began or how fast it ran. A group waits `wait` seconds for its last station.
    """

    task: Task
    freq: Freq
    refit_every: int
    wait: float
    variables: tuple[str, ...] = ()
    verify: bool = False
    identity: str = ""

    @cached_property
    def name(self) -> str:
        spec = self.task.models[0]
        settings = sorted(settings_of(spec.model).items())
        how = self.task.horizon, self.freq, self.refit_every, self.variables, self.verify, self.identity
        return digest(__version__, spec.name, settings, spec.auto_window, how)

    @property
    def pools(self) -> bool:
        model = self.task.models[0].model
        return bool(getattr(getattr(model, "base", model) if self.identity else model, "pools", True))

    def chosen(self, values: pl.LazyFrame) -> pl.LazyFrame:
        """The rows of the variables that are forecast."""
        return values.filter(pl.col("variable").is_in(self.variables)) if self.variables else values


def digest(*parts: Any) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=10).hexdigest()
