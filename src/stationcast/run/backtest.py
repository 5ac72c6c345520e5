"""Hindcasts from rolling origins for one group of stations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR, PERIOD_NAME, Freq
from stationcast.core.climatology import NEEDED
from stationcast.core.errors import InputError
from stationcast.core.panel import SERIES, Panel
from stationcast.core.parallel import pmap
from stationcast.run import catalogue
from stationcast.run.cases import Cases, Issued
from stationcast.run.catalogue import Spec
from stationcast.run.issuing import Issuer
from stationcast.run.task import Outcome, Progress, Task
from stationcast.verify.scores import Scores

BASELINES = ("trend", "persistence")
_CASES_AT_ONCE = 30_000  # keeps the members of one step within a few megabytes
_WORTH_A_PROCESS = 200_000  # cases


@dataclass(frozen=True)
class Plan:
    """The origins, shared by all groups, and the periods between fits (None leaves that to each model)."""

    origins: range
    refit_every: int | None = None

    @classmethod
    def over(
        cls,
        first: int,
        last: int,
        freq: Freq,
        start: str | None = None,
        end: str | None = None,
        every: int = 1,
        refit_every: int | None = None,
    ) -> "Plan":
        """For a record from period `first` to `last`. `start` and `end` bound the periods forecast at lead 1.

        By default these are the last ten years of months or the last year of days, within the later half.
        """
        stop = min(calendar.period(end, freq), last) if end else last
        earliest = first + NEEDED[freq]
        usual = max(stop + 1 - (120 if freq == "monthly" else 365), (first + stop + 1) // 2, earliest)
        begin = calendar.period(start, freq) if start else usual
        if not earliest <= begin <= stop:
            raise InputError(
                f"The record runs from {calendar.label(first, freq)} to {calendar.label(last, freq)}, and "
                f"a backtest needs {NEEDED[freq]} {PERIOD_NAME[freq]}s before its start. "
                + (
                    f"Give a --start from {calendar.label(earliest, freq)} to {calendar.label(stop, freq)}."
                    if earliest <= stop
                    else "Give a longer record."
                )
            )
        return cls(range(begin - 1, stop, every), refit_every)

    def spells(self, spec: Spec, freq: Freq) -> list[np.ndarray]:
        """The origins that each fit of a model serves."""
        every = self.refit_every or round(getattr(spec.model, "refit_years", 1) * PER_YEAR[freq])
        origins = np.array(self.origins)
        return np.split(origins, np.flatnonzero(np.diff((origins - origins[0]) // every)) + 1)

    def scores(self, hindcasts: pl.DataFrame, freq: Freq, by_season: bool) -> Scores:
        """A block is a year of months or two months of days, or less if that makes under ten."""
        span = self.origins[-1] - self.origins[0] + 1
        length = int(np.clip(span // 10, 1, 12 if freq == "monthly" else 61))
        block = (calendar.period_of(pl.col("origin"), freq) - self.origins[0]) // length
        return Scores.of(hindcasts.with_columns(block=block), by_season)


def backtest_group(panel: Panel, task: Task, plan: Plan, progress: Progress | None = None) -> Outcome:
    """Hindcasts of every model with their scores. Only the cases that all models forecast are scored."""
    for spec in task.models:
        through = getattr(spec.model, "trained_through", plan.origins[0])
        if through > plan.origins[0]:
            raise InputError(
                f"The saved model was trained through {calendar.label(through, panel.freq)}, so it has "
                f"seen what it would be scored on. "
                f"Give --start {calendar.label(through + 1, panel.freq)} or later."
            )
    total, done = sum(len(plan.spells(spec, panel.freq)) for spec in task.models), 0
    tables, details = [], []
    for spec in task.models:
        parts = []
        for part in hindcast(panel, spec, task, plan):
            parts.append(part)
            done += 1
            if progress:
                progress(done, total)
        tables.append(pl.concat(part.table for part in parts))
        details.append(parts[-1].details)
    table = pl.concat(tables)
    position = table.select(
        series=pl.struct(SERIES).rank("dense") - 1,
        origin=(calendar.period_of(pl.col("origin"), panel.freq) - plan.origins[0]) // plan.origins.step,
        lead=pl.col("lead") - 1,
    )
    for name in BASELINES:
        errors = _errors(panel, catalogue.model(name), task, plan)[tuple(position.to_numpy().T.astype(int))]
        table = table.with_columns(pl.Series(f"{name}_crps", errors, nan_to_null=True))
    case = [*SERIES, "origin", "lead"]
    ends = calendar.period_of(pl.col("origin"), panel.freq) + pl.col("lead") + task.product.ahead
    table = table.filter(ends <= panel.end).sort(
        "station",
        "variable",
        pl.col("model").cast(pl.Enum([spec.name for spec in task.models])),
        "origin",
        "lead",
    )
    shared = table.filter(pl.col("crps").is_not_null().all().over(case)) if len(tables) > 1 else table
    scores = plan.scores(shared, panel.freq, by_season=True)
    return Outcome(table, scores, pl.concat(details, how="diagonal_relaxed"))


def hindcast(panel: Panel, spec: Spec, task: Task, plan: Plan) -> Iterator[Outcome]:
    """One model's hindcasts, a fit at a time."""
    spells = plan.spells(spec, panel.freq)
    if hasattr(spec.model, "refit"):
        earlier = None
        for origins in spells:
            issuer = Issuer.fit(panel, spec, task, int(origins[0]), earlier)
            earlier = issuer.fitted
            yield hindcast_spell(panel, spec, task, origins, issuer)
    else:
        small = spec.light and len(panel) * len(plan.origins) * task.leads < _WORTH_A_PROCESS
        yield from (map if small else pmap)(partial(hindcast_spell, panel, spec, task), spells)


def hindcast_spell(
    panel: Panel, spec: Spec, task: Task, origins: np.ndarray, issuer: Issuer | None = None
) -> Outcome:
    """Hindcasts from one fit, which is made at the first origin unless it is given."""
    issuer = issuer or Issuer.fit(panel, spec, task, int(origins[0]))
    tables = []
    for cases, issued in _steps(panel, task, origins, issuer):
        more = {"observed": cases.observed, "crps": cases.crps(issued.members)}
        tables.append(cases.table(spec.name, issued, more | cases.reference_columns()))
    return Outcome(pl.concat(tables), details=issuer.details())


def _errors(panel: Panel, spec: Spec, task: Task, plan: Plan) -> np.ndarray:
    """A baseline's CRPS [series, origin, lead]."""
    errors = [
        cases.crps(issued.members)
        for origins in plan.spells(spec, panel.freq)
        for cases, issued in _steps(panel, task, origins, Issuer.fit(panel, spec, task, int(origins[0])))
    ]
    return np.concatenate(errors, axis=1)


def _steps(panel: Panel, task: Task, origins: np.ndarray, issuer: Issuer) -> Iterator[tuple[Cases, Issued]]:
    steps = min(-(-len(panel) * len(origins) * task.leads // _CASES_AT_ONCE), len(origins))
    for some in np.array_split(origins, steps):
        cases = Cases(panel, some, task)
        yield cases, cases.indexed(issuer.issue(panel, task, some))
