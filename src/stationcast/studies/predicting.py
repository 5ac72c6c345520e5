"""Forecasts for the cases of a study's trials. Work that several trials share is done once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.climatology import NEEDED
from stationcast.core.forecast import OK
from stationcast.core.model import Fitted
from stationcast.core.panel import History, Panel
from stationcast.core.parallel import pmap
from stationcast.run import catalogue
from stationcast.run.backtest import Plan, hindcast
from stationcast.run.catalogue import Spec
from stationcast.run.fitting import as_fitted
from stationcast.run.folds import takes_parts
from stationcast.run.settings import named
from stationcast.run.task import Progress, Task
from stationcast.studies.design import BASELINES, Experiment, Trial, joined
from stationcast.studies.fits import Fits, Training

_NEVER = 10**6
"""Periods between the fits of a model that is fitted once."""


def seeded(spec: Spec, seeds: range) -> Iterator[tuple[int, Spec]]:
    """The model with each seed, or just once if it has no randomness."""
    return (
        (seed, catalogue.model(spec, seed=seed))
        for seed in (seeds if named(spec.model, "seed") else seeds[:1])
    )


def trainings(trial: Trial, seeds: range) -> Iterator[tuple[int, Training]]:
    for spec in filter(takes_parts, trial.models):
        yield from ((seed, Training(one, trial.series, trial.fold)) for seed, one in seeded(spec, seeds))


@dataclass
class Forecaster:
    """`prepare` does the slow work for all experiments together. The other methods then make tables of it."""

    experiments: Sequence[Experiment]
    seeds: range
    fitted: dict[str, Fitted] = field(default_factory=dict)
    _hindcasts: dict[tuple, pl.DataFrame] = field(default_factory=dict)

    def prepare(self, fits: Fits, more: Sequence[Training], progress: Progress | None) -> None:
        """Fit the networks on threads. The other models hold the GIL, so they share one of those."""
        wanted = [training for trial in self._trials() for _, training in trainings(trial, self.seeds)]
        distinct = {training.key: training for training in (*wanted, *more)}

        def train(training: Training) -> None:
            self.fitted[training.key] = fits.get(training)

        if distinct:
            import stationcast.models.nets.training  # noqa: F401  (JAX must not be imported by two threads)

        slowest_first = sorted(distinct.values(), key=lambda training: -training.effort)
        work: list[Callable[[], None]] = [
            self._run_others,
            *(partial(train, training) for training in slowest_first),
        ]
        for done, _ in enumerate(pmap(lambda job: job(), work, threads=True), 1):
            if progress:
                progress(done, len(work))

    def predictions(self, experiment: Experiment) -> pl.DataFrame:
        """A row for each case, model and seed. `predicted` is null where a model has no forecast."""
        return pl.concat(pmap(self._predict, experiment.trials, threads=True))

    def losses(self, experiment: Experiment) -> pl.DataFrame:
        """The first seed's curves, on values scaled from 0 to 1. Trials that share a fit give it once."""
        tables = {}
        for trial in experiment.trials:
            for _, training in trainings(trial, self.seeds[:1]):
                curves = self.fitted[training.key].params["losses"][0].astype(float)
                tables[training.key] = pl.DataFrame(curves, ["training", "validation"], orient="row").select(
                    variable=pl.lit(trial.variable),
                    freq=pl.lit(trial.series.freq),
                    model=pl.lit(training.spec.name),
                    epoch=pl.int_range(1, pl.len() + 1),
                    training="training",
                    validation="validation",
                )
        return pl.concat(tables.values()).fill_nan(None) if tables else pl.DataFrame()

    def _trials(self) -> list[Trial]:
        return [trial for experiment in self.experiments for trial in experiment.trials]

    def _run_others(self) -> None:
        alike: dict[tuple, list[Trial]] = {}
        for trial in self._trials():
            alike.setdefault(_kind(trial), []).append(trial)
            for spec in trial.models:
                for seed, one in () if takes_parts(spec) else seeded(spec, self.seeds):
                    if (key := _own_key(trial, one, seed)) not in self._hindcasts:
                        cases = trial.cases().filter(period=trial.fold.name)
                        self._hindcasts[key] = _hindcasts(
                            trial.series, one, cases, trial.fold.cut(trial.series)
                        )
        for kind, trials in alike.items():
            # The baselines see all the station's series together, and are refitted as in a backtest.
            station = joined(list({trial.variable: trial.series for trial in trials}.values()))
            cases = pl.concat(trial.cases() for trial in trials)
            for name in BASELINES:
                self._hindcasts[name, kind] = _hindcasts(station, catalogue.model(name), cases)

    def _predict(self, trial: Trial) -> pl.DataFrame:
        cases, freq = trial.cases(), trial.series.freq
        tables = []

        def add(name: str, seed: int, table: pl.DataFrame) -> None:
            tables.append(table.with_columns(model=pl.lit(name), seed=pl.lit(seed, pl.Int64)))

        def looked_up(key: tuple, some: pl.DataFrame) -> pl.DataFrame:
            found = self._hindcasts[key].filter(variable=trial.variable).drop("variable")
            return some.join(found, on=["origin", "lead"], how="left", maintain_order="left")

        for spec in trial.models:
            for seed, one in seeded(spec, self.seeds):
                if takes_parts(one):
                    fitted = self.fitted[Training(one, trial.series, trial.fold).key]
                    add(spec.name, seed, _from_network(trial.series, one, fitted, cases))
                else:
                    add(
                        spec.name,
                        seed,
                        looked_up(_own_key(trial, one, seed), cases.filter(period=trial.fold.name)),
                    )
        for name in BASELINES:
            add(name, self.seeds[0], looked_up((name, _kind(trial)), cases))
        return pl.concat(tables).select(
            pl.lit(trial.task).alias("task"),
            pl.lit(trial.variable).alias("variable"),
            "period",
            "model",
            "seed",
            _date(pl.col("origin"), freq).alias("origin"),
            _date(pl.col("origin") + pl.col("lead"), freq).alias("time"),
            "lead",
            "observed",
            "predicted",
            "status",
        )


def _kind(trial: Trial) -> tuple:
    """Trials of one kind share their baselines' hindcasts."""
    return trial.series.freq, trial.leads if trial.rolling else ("from", trial.fold.cut(trial.series))


def _own_key(trial: Trial, spec: Spec, seed: int) -> tuple:
    return spec.name, seed, trial.variable, _kind(trial), trial.fold.test.tobytes()


def _date(period: pl.Expr, freq: Freq) -> pl.Expr:
    return period.map_batches(lambda periods: pl.Series(calendar.dates(periods, freq)), pl.Date)


def _hindcasts(panel: Panel, spec: Spec, cases: pl.DataFrame, fitted_at: int | None = None) -> pl.DataFrame:
    """The mean of past-only hindcasts over the origins of `cases`, from one fit if `fitted_at` is given."""
    columns = {
        "variable": pl.String,
        "origin": pl.Int64,
        "lead": pl.Int64,
        "predicted": pl.Float64,
        "status": pl.String,
    }
    if cases.is_empty():
        return pl.DataFrame(schema=columns)
    origins, leads = cases["origin"].to_numpy(), int(cases["lead"].to_numpy().max())
    if fitted_at is None:
        plan = Plan(
            range(
                min(max(origins.min(), panel.start + NEEDED[panel.freq] - 1), origins.max()),
                origins.max() + 1,
            )
        )
    else:
        plan = Plan(range(fitted_at, origins.max() + 1), _NEVER)
    table = pl.concat(part.table for part in hindcast(panel, spec, Task((spec,), leads), plan))
    table = table.with_columns(
        origin=calendar.period_of(pl.col("origin"), panel.freq),
        # A study compares models, so another's forecast may not stand in for one.
        predicted=pl.when(~pl.col("status").str.starts_with("fallback")).then("mean"),
        status=pl.col("status").str.replace("^fallback[^:]*: ", ""),
    )
    return table.select(pl.col(name).cast(kind) for name, kind in columns.items())


def _from_network(series: Panel, spec: Spec, fitted: Fitted, cases: pl.DataFrame) -> pl.DataFrame:
    """The network's own values, as in the papers, within physical bounds. Nothing stands in if it fails."""
    model: Any = as_fitted(spec, fitted)
    origins, leads = cases["origin"].to_numpy(), cases["lead"].to_numpy()
    status, values = str(fitted.params["status"][0]), np.full(len(cases), np.nan)
    if len(cases):
        periods = np.arange(origins.min() + 1 - model.window, origins.max() + 2)
        past = History(series.stations, series.variables, series.freq, int(periods[0]), series.at(periods))
        values = model.hindcast(fitted.params, past, int(leads.max()))[0, origins + 1 - past.start, leads - 1]
    if status == OK and not np.isfinite(values).all():
        status, values = "the network diverged", np.full(len(cases), np.nan)
    low, high = series.bounds(origins + leads)
    predicted = pl.Series(values.clip(low[0], high[0]), nan_to_null=True)
    return cases.with_columns(predicted=predicted, status=pl.lit(status))
