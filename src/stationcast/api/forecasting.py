"""`forecast`: from observations to a verified outlook."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from stationcast.api.outcomes import Outlook
from stationcast.api.running import opened
from stationcast.api.tasks import ModelLike, choose_model, make_task
from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError
from stationcast.run.forecast import forecast_group
from stationcast.run.task import Progress


def forecast(
    source: Any,
    *,
    horizon: int | None = None,
    model: ModelLike | None = None,
    settings: Mapping[str, Any] | None = None,
    load: str | Path | None = None,
    verify: bool = True,
    product: str = "periods",
    normals: str | tuple[int, int] | None = None,
    thresholds: Mapping[str, float] | None = None,
    predictors: Any = None,
    predictor_delay: int | None = None,
    freq: Freq | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    engine: str = "local",
    master: str | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Outlook:
    """Forecast every series from the period after the input's last.

    source: paths, a store, a pandas, Polars or xarray object, or what `read` gave.
    horizon: periods ahead: by default 6 months or 14 days.
    model: a catalogue name (by default 'auto'), 'package.module:name', or a model. `settings` changes it.
    load: a file from `fit`. Its series continue without refitting; others are fine-tuned.
    verify: score the method on past-only hindcasts, and put its skill beside each forecast.
    product: 'periods', 'seasons', 'years', 'spi3' or 'spi6'.
    normals: years such as '1991-2020'. By default, the latest complete WMO period.
    thresholds: by variable, a value whose chance of being passed is wanted.
    predictors: climate indices, other series or a dynamical model's forecasts, as files or frames.
    freq: 'monthly' (the default) or 'daily'. Other keywords go to `read`.
    """
    spec, saved_freq = choose_model(model, settings, seed, load)
    freq = freq or saved_freq or "monthly"
    task = make_task((spec,), freq, horizon, product, normals, thresholds, predictors, predictor_delay)
    with opened(source, task, freq, engine, master, jobs, reading) as run:
        saved: Any = spec.model
        if load and saved.trained_through > run.series.end and saved.known.intersection(run.series.keys):
            raise InputError(
                f"{load} was trained through {calendar.label(saved.trained_through, freq)}, but the input "
                f"ends in {calendar.label(run.series.end, freq)}. Give the record up to its newest values."
            )
        work = partial(forecast_group, task=task, origin=run.series.end, verify=verify)
        outcome = run.over_groups(work, progress, brief=spec.light and not verify)
    if outcome.table["status"].str.starts_with("too short").all():
        station, variable, status = outcome.table.select("station", "variable", "status").row(0)
        raise InputError(
            f"No series can be forecast. {station} {variable} is {status}. Give a longer record."
        )
    options = {"verify": verify, "load": load and Path(load).name, "predictor_delay": predictor_delay}
    return Outlook(outcome.table, run.findings(outcome, **options))
