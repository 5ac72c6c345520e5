"""What a study is made of: a paper, its experiments, and their trials."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import polars as pl

from stationcast.core.calendar import Freq
from stationcast.core.panel import Panel
from stationcast.report.style import Chart
from stationcast.run.catalogue import Spec
from stationcast.run.folds import Fold
from stationcast.run.tuning import Candidate

BASELINES = ("climatology", "persistence", "auto")
TRAINING, VALIDATION, TEST = "training", "validation", "test"


@dataclass(frozen=True, eq=False)
class Trial:
    """Models that learn from one fold of one series, and forecast the same cases.

    A `rolling` trial forecasts `leads` periods from every origin. Any other forecasts its whole test period
    from the origin before it. With `in_sample`, the training and validation periods are scored too.
    """

    task: str
    models: tuple[Spec, ...]
    series: Panel
    fold: Fold
    leads: int = 1
    rolling: bool = True
    in_sample: bool = False

    @property
    def variable(self) -> str:
        return self.series.variables[0]

    def parts(self) -> np.ndarray:
        """The name of the part that each period is in, or ''."""
        validation = False if self.fold.validation is None else self.fold.validation
        return np.select(
            [self.fold.test, validation, self.fold.training], [self.fold.name, VALIDATION, TRAINING], ""
        )

    def cases(self) -> pl.DataFrame:
        """period, origin (a number), lead and observed, for each forecast that has an observation."""
        values, parts, cut = self.series.values[0], self.parts(), self.fold.cut(self.series)
        scored = ~np.isnan(values) & (parts != "" if self.in_sample else self.fold.test)
        targets = pl.DataFrame({"period": parts, "target": self.series.periods, "observed": values}).filter(
            scored
        )
        if self.rolling:
            cases = targets.join(pl.DataFrame({"lead": np.arange(1, self.leads + 1)}), how="cross")
        else:
            cases = targets.with_columns(lead=pl.col("target") - cut)
        cases = cases.select(
            "period", origin=pl.col("target") - pl.col("lead"), lead="lead", observed="observed"
        )
        return cases if self.in_sample else cases.filter(pl.col("origin") >= cut)


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A table or a chart, with the name of its file. A table with `formats` is also shown on the page."""

    name: str
    caption: str
    content: pl.DataFrame | Chart
    formats: Mapping[str, str] | None = None

    @property
    def stem(self) -> str:
        """The name without the spaces and marks that a variable or a task may have."""
        return re.sub(r"\W+", "_", self.name)


@dataclass(frozen=True, eq=False)
class Results:
    """One experiment's tables, as docs/studies.md describes them. `losses` are those of the first seed."""

    predictions: pl.DataFrame
    scores: pl.DataFrame
    comparisons: pl.DataFrame
    losses: pl.DataFrame


Drawing: TypeAlias = Callable[[Results], Iterable[Exhibit]]


@dataclass(frozen=True, eq=False)
class Experiment:
    """Trials that share a score table, which is written to `name`.csv.

    With `grid`, the trials' models are the candidates of each model named there, and only the best on the
    validation period is reported.
    """

    name: str
    title: str
    caption: str
    trials: Sequence[Trial]
    figures: tuple[Drawing, ...] = ()
    grid: Mapping[str, Sequence[Candidate]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Setup:
    """One station's series in the paper's order, the paper's models that were chosen, and the user's own."""

    series: tuple[Panel, ...]
    models: tuple[Spec, ...]
    added: tuple[Spec, ...] = ()
    grid: bool = False
    folds: int = 0
    schemes: Sequence[str] = ()
    all_variables: bool = False
    seed: int = 0

    @property
    def leading(self) -> tuple[Panel, ...]:
        """The series of the costly side experiments."""
        return self.series if self.all_variables else self.series[:1]

    def named(self, name: str) -> tuple[Spec, ...]:
        """That model of the paper's, if it was chosen."""
        return tuple(spec for spec in self.models if spec.name == name)


@dataclass(frozen=True, eq=False)
class Paper:
    """A protocol. `models` maps the paper's names to models, and the first of `experiments` is the main one.

    `select` cuts a series to what the protocol uses, and raises `InputError` if that is too little.
    `describe` gives the analyses that need no forecast. `schemes` are the usual forms of its
    cross-validation; a paper without any has no grid search either.
    """

    name: str
    source: str
    freq: Freq
    variables: tuple[str, ...]
    models: Callable[[], Mapping[str, "str | Spec"]]
    measures: tuple[str, ...]
    select: Callable[[Panel], Panel]
    experiments: Callable[[Setup], list[Experiment]]
    describe: Callable[[Setup], list[Exhibit]] = lambda setup: []
    folds: int = 0
    schemes: tuple[str, ...] = ()


def between(series: Panel, first: int, last: int) -> Panel:
    """The periods from `first` to `last`, with gaps where the record does not reach."""
    values = series.at(np.arange(first, last + 1))
    return Panel(series.stations, series.variables, series.freq, int(first), values)


def joined(series: Sequence[Panel]) -> Panel:
    """Series on one calendar."""
    return Panel.from_table(pl.concat(one.to_table() for one in series), series[0].freq)
