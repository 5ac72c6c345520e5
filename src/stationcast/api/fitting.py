"""`fit`: a trained model to save, and to forecast from later without training again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from stationcast.api.reading import read
from stationcast.api.result import TableResult
from stationcast.api.tasks import ModelLike, choose_model, make_task
from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError
from stationcast.core.model import Fitted
from stationcast.core.panel import SERIES, Panel, key_table
from stationcast.core.parallel import limit_jobs
from stationcast.engines import local
from stationcast.run import groups
from stationcast.run.fitting import predict
from stationcast.run.issuing import Issuer
from stationcast.run.task import Task
from stationcast.store import saved

_HORIZON: dict[Freq, int] = {"monthly": 12, "daily": 30}


@dataclass(frozen=True, eq=False)
class FittedModel(TableResult):
    """`table` has a row for each series: its status, and what the model reports of its fit."""

    fits: list[Fitted] = field(repr=False)
    notes: list[str]

    def save(self, path: str | Path) -> None:
        """Write the file that `forecast(..., load=path)` and `backtest` take."""
        saved.save(path, self.fits)


def fit(
    source: Any,
    *,
    model: ModelLike = "auto",
    settings: Mapping[str, Any] | None = None,
    horizon: int | None = None,
    predictors: Any = None,
    predictor_delay: int | None = None,
    freq: Freq | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    **reading: Any,
) -> FittedModel:
    """Fit a model to every series, through the input's last period.

    horizon: the farthest lead to fit: by default 12 months or 30 days.
    The other arguments are those of `forecast`.
    """
    freq = freq or "monthly"
    spec, _ = choose_model(model, settings, seed)
    horizon = _HORIZON[freq] if horizon is None else horizon
    task = make_task((spec,), freq, horizon, predictors=predictors, predictor_delay=predictor_delay)
    observations = read(source, freq=freq, **reading)
    with limit_jobs(jobs):
        fits = local.fit(observations.panel, task)
        parts = zip(groups.split(observations.panel), fits, strict=True)
        table = pl.concat([_report(group, task, fitted) for group, fitted in parts], how="diagonal_relaxed")
    if table["status"].str.contains("^(too short|fallback)").all():
        station, variable, status = table.select(*SERIES, "status").row(0)
        raise InputError(
            f"{spec.name} could be fitted to no series. For {station} {variable}: {status}. "
            "Give a longer record, other settings or another model."
        )
    return FittedModel(table, fits, observations.notes)


def _report(group: Panel, task: Task, fitted: Fitted) -> pl.DataFrame:
    """A trial forecast gives the statuses, so that a fit that cannot forecast is known before it is saved."""
    issuer = Issuer.of(group, task.models[0], task, fitted)
    past = group.history(fitted.trained_through, task.predictors, task.leads)
    table = key_table(group).with_columns(
        model=pl.lit(fitted.model),
        trained_through=pl.lit(calendar.dates(fitted.trained_through, fitted.freq).item()),
        status=pl.Series(predict(issuer.spec, fitted, past, 1).status),
    )
    details = issuer.details()
    return table.hstack(details.drop(table.columns, strict=False)) if len(details) else table
