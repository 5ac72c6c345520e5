"""`backtest`: models compared on past-only hindcasts."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from stationcast.api.outcomes import Backtest
from stationcast.api.running import opened
from stationcast.api.tasks import ModelLike, choose_models, make_task
from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError
from stationcast.run.backtest import Plan, backtest_group
from stationcast.run.task import Progress


def backtest(
    source: Any,
    *,
    models: ModelLike | Sequence[ModelLike] = (),
    start: str | None = None,
    end: str | None = None,
    horizon: int | None = None,
    every: int = 1,
    refit_every: int | None = None,
    settings: Mapping[str, Any] | None = None,
    load: str | Path | None = None,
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
) -> Backtest:
    """Forecast from each origin in turn, with only what was known there, and score the results.

    models: names or models, by default 'auto'. Skill over climatology, trend and persistence is always given.
    start, end: the first and last period forecast at lead 1. By default, the last ten years or 365 days.
    every: periods between origins.
    refit_every: periods between fits. By default a year, or more for slow models.
    settings: each model takes those that it has; 'lstm.window' is for that model alone.
    load: a saved model, which must not have been trained past the first origin.
    The rest are as for `forecast`.
    """
    if isinstance(models, str):
        models = [name for name in models.split(",") if name.strip()]
    specs, saved_freq = choose_models(
        models if isinstance(models, Sequence) else [models], settings, seed, load
    )
    if every < 1 or (refit_every is not None and refit_every < 1):
        raise InputError("--every and --refit-every count periods. Give 1 or more.")
    freq = freq or saved_freq or "monthly"
    task = make_task(specs, freq, horizon, product, normals, thresholds, predictors, predictor_delay)
    with opened(source, task, freq, engine, master, jobs, reading) as run:
        plan = Plan.over(run.series.start, run.series.end, freq, start, end, every, refit_every)
        outcome = run.over_groups(partial(backtest_group, task=task, plan=plan), progress)
    options = {
        "start": calendar.label(plan.origins[0] + 1, freq),
        "end": calendar.label(plan.origins[-1] + 1, freq),
        "every": every,
        "refit_every": refit_every,
        "load": load and Path(load).name,
        "predictor_delay": predictor_delay,
    }
    return Backtest(outcome.table, run.findings(outcome, **options))
