"""`cross_validate` and `grid_search`, for any model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from stationcast.api.reading import read
from stationcast.api.result import TableResult
from stationcast.api.tasks import ModelLike, choose_model, make_task
from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.climatology import NEEDED
from stationcast.core.errors import InputError
from stationcast.core.panel import Panel
from stationcast.core.parallel import limit_jobs
from stationcast.run import folds as folding
from stationcast.run import tuning
from stationcast.run.backtest import Plan
from stationcast.run.catalogue import Spec
from stationcast.run.folds import SCHEMES, Fold
from stationcast.run.task import Progress, Task

_LONGEST_SCORED: dict[Freq, int] = {"monthly": 480, "daily": 1461}
_HELD_OUT = 4
"""A grid search keeps the last of this many parts of the scored years out of its choice."""


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(TableResult):
    """Scores by variable, fold and lead, over all stations together. The fold 'all folds' pools the rest."""

    notes: list[str]


@dataclass(frozen=True, repr=False, eq=False)
class GridSearch(TableResult):
    """`table` ranks the candidates. `best` holds the first one's settings, and `model` is ready to use.

    `folds` has every candidate's scores on each fold. `test` has those of the best and of the untuned model
    on later periods, which played no part in the choice.
    """

    best: dict[str, Any]
    model: Spec
    folds: pl.DataFrame
    test: pl.DataFrame
    notes: list[str]


def cross_validate(
    source: Any,
    *,
    model: ModelLike = "auto",
    folds: int = 5,
    scheme: str = "forward",
    start: str | None = None,
    horizon: int = 1,
    settings: Mapping[str, Any] | None = None,
    predictors: Any = None,
    predictor_delay: int | None = None,
    freq: Freq = "monthly",
    seed: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> CrossValidation:
    """Fit once for each fold, and score the forecasts of the periods in it.

    scheme: 'forward' learns only from periods before the fold. 'blocked' and 'random' also learn from later
        ones, so their scores are optimistic; they apply to the papers' networks.
    start: the first period scored. By default forward folds cover the later half of the record, up to 40
        years of months or 4 of days, and the others all of it.
    The rest are as for `backtest`.
    """
    spec = _model(model, settings, seed, folds, scheme)
    task = make_task((spec,), freq, horizon, predictors=predictors, predictor_delay=predictor_delay)
    observations = read(source, freq=freq, **reading)
    panel = observations.panel
    chosen = folding.folds(_scored(panel, start, scheme), folds, scheme, seed or 0)
    with limit_jobs(jobs):
        table = _labelled(tuning.score_folds(panel, task, chosen, progress), scheme)
    return CrossValidation(table, [*observations.notes, *_warnings(table, scheme)])


def grid_search(
    source: Any,
    grid: Mapping[str, Any],
    *,
    model: ModelLike = "auto",
    folds: int = 5,
    scheme: str = "forward",
    start: str | None = None,
    horizon: int = 1,
    settings: Mapping[str, Any] | None = None,
    predictors: Any = None,
    predictor_delay: int | None = None,
    freq: Freq = "monthly",
    seed: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> GridSearch:
    """Cross-validate every combination of the settings in `grid`, such as {'units': [8, 16]}.

    The best has the fewest fallbacks and then the highest CRPS skill over climatology, averaged over
    variables and leads. The last quarter of the periods that forward folds would cover is kept out of the
    search, to test it on. The rest are as for `cross_validate`.
    """
    spec = _model(model, settings, seed, folds, scheme)
    candidates = {candidate.spec.name: candidate for candidate in tuning.candidates(spec, grid)}
    specs = tuple(candidate.spec for candidate in candidates.values())
    task = make_task(specs, freq, horizon, predictors=predictors, predictor_delay=predictor_delay)
    observations = read(source, freq=freq, **reading)
    panel = observations.panel
    late = np.flatnonzero(_scored(panel, start, "forward"))
    first_held = late[len(late) * (_HELD_OUT - 1) // _HELD_OUT]
    earlier = replace(panel, values=panel.values[:, :first_held])
    chosen = folding.folds(_scored(panel, start, scheme)[:first_held], folds, scheme, seed or 0)
    with limit_jobs(jobs):
        by_fold = _labelled(tuning.score_folds(earlier, task, chosen, progress), scheme)
        ranking = _ranking(by_fold, candidates)
        best = candidates[ranking["model"][0]]
        test = _test(panel, replace(task, models=(best.spec, spec)), first_held)
    notes = [*observations.notes, *_warnings(by_fold, scheme)]
    return GridSearch(ranking, best.settings, replace(best.spec, name=spec.name), by_fold, test, notes)


def _model(
    model: ModelLike, settings: Mapping[str, Any] | None, seed: int | None, folds: int, scheme: str
) -> Spec:
    folding.check(folds, scheme)
    spec, _ = choose_model(model, settings, seed)
    if scheme != "forward" and not folding.takes_parts(spec):
        raise InputError(
            f"{spec.name} learns from one unbroken past, so {scheme} folds do not apply to it. "
            "Use the forward scheme, or one of the papers' networks, such as weifang-lstm."
        )
    return spec


def _scored(panel: Panel, start: str | None, scheme: str) -> np.ndarray:
    """The observed periods that the folds share out."""
    seen = ~np.isnan(panel.values).all(axis=0)
    first = panel.start + NEEDED[panel.freq]
    if scheme == "forward":
        observed = panel.periods[seen]
        first = max(first, observed[-_LONGEST_SCORED[panel.freq] :][0], observed[len(observed) // 2])
    plan = Plan.over(panel.start, panel.end, panel.freq, start or calendar.label(first, panel.freq))
    return seen & (panel.periods > plan.origins[0])


def _labelled(table: pl.DataFrame, scheme: str) -> pl.DataFrame:
    return table.insert_column(2, pl.lit(SCHEMES[scheme]).alias("scheme"))


def _ranking(by_fold: pl.DataFrame, candidates: Mapping[str, tuning.Candidate]) -> pl.DataFrame:
    pooled = pl.col("fold") == tuning.ALL_FOLDS
    each_fold = (
        by_fold.filter(~pooled)
        .group_by("model", "fold")
        .agg(pl.col("crps_skill").mean())
        .group_by("model")
        .agg(crps_skill_sd=pl.col("crps_skill").std())
    )
    # A setting's values may be of any type, and of several.
    settings = pl.DataFrame(
        {"model": name, **{key: str(value) for key, value in candidate.settings.items()}}
        for name, candidate in candidates.items()
    )
    means = (
        by_fold.filter(pooled)
        .group_by("model", "scheme")
        .agg(pl.col("crps_skill", "rmse_skill").mean(), pl.col("fallbacks").sum())
    )
    return (
        settings.join(means, on="model", maintain_order="left")
        .join(each_fold, on="model", maintain_order="left")
        .sort("fallbacks", -pl.col("crps_skill"), nulls_last=True, maintain_order=True)
        .with_row_index("rank", 1)
    )


def _test(panel: Panel, task: Task, first: int) -> pl.DataFrame:
    held = np.arange(panel.values.shape[1]) >= first
    return tuning.score_folds(panel, task, [Fold("test", held, ~held)], None)


def _warnings(table: pl.DataFrame, scheme: str) -> list[str]:
    failed = table.filter(pl.col("fallbacks") > 0)["model"].unique(maintain_order=True)
    notes = [f"{name} could not make some forecasts, and auto's were scored instead." for name in failed]
    if scheme != "forward":
        notes.append(
            f"Scores on {scheme} folds are optimistic: each fit has seen periods after those scored."
        )
    return notes
