"""What a run is asked for, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import polars as pl

from stationcast.core.predictors import Predictors
from stationcast.run.catalogue import Spec
from stationcast.run.products import PRODUCTS, Product
from stationcast.verify.scores import Scores

Progress: TypeAlias = Callable[[int, int], None]
"""Called with the pieces done and the pieces in all. An exception that it raises cancels the run."""


Work: TypeAlias = Callable[..., "Outcome"]
"""What an engine maps over groups: a function of a group's panel and, optionally, `progress`."""


@dataclass(frozen=True)
class Task:
    """Everything but the observations. `normals` is a first and last year; `thresholds` are by variable."""

    models: tuple[Spec, ...]
    horizon: int
    product: Product = PRODUCTS["periods"]
    normals: tuple[int, int] | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    predictors: Predictors | None = None

    @property
    def leads(self) -> int:
        """How far the models must forecast."""
        return self.horizon + self.product.ahead


@dataclass(frozen=True)
class Outcome:
    """The forecasts or hindcasts of whole groups, their scores, and what the models' fits report."""

    table: pl.DataFrame
    scores: Scores | None = None
    details: pl.DataFrame = field(default_factory=pl.DataFrame)

    @staticmethod
    def joined(parts: "Iterable[Outcome]") -> "Outcome":
        parts = list(parts)
        scored = [part.scores for part in parts if part.scores is not None]
        return Outcome(
            pl.concat([part.table for part in parts], how="diagonal_relaxed"),
            Scores.added(scored) if scored else None,
            pl.concat([part.details for part in parts], how="diagonal_relaxed"),
        )
