"""Scoring models with different settings on the folds of a record."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.climatology import NEEDED
from stationcast.core.errors import InputError
from stationcast.core.panel import Panel
from stationcast.core.parallel import pmap
from stationcast.run import catalogue, groups
from stationcast.run.backtest import Plan, hindcast_spell
from stationcast.run.catalogue import Spec
from stationcast.run.folds import Fold, fit_parts, takes_parts
from stationcast.run.issuing import Issuer
from stationcast.run.task import Progress, Task
from stationcast.verify.scores import ALL, Scores

MOST_CANDIDATES = 500
ALL_FOLDS = "all folds"
_SHOWN = ("n", "r", "rmse", "mae", "bias", "crps", "cover80", "rmse_skill", "crps_skill")


@dataclass(frozen=True)
class Candidate:
    """A model at one point of a grid."""

    settings: dict[str, Any]
    spec: Spec


def candidates(spec: Spec, grid: Mapping[str, Any]) -> list[Candidate]:
    """The model with every combination of the grid's values. Each is named after its settings."""
    choices = {
        name: [values] if isinstance(values, str) or not isinstance(values, Iterable) else _plain(values)
        for name, values in grid.items()
    }
    count = prod(map(len, choices.values())) if choices else 0
    if not 1 <= count <= MOST_CANDIDATES:
        raise InputError(
            f"The grid has {count:,} combinations. Give 1 to {MOST_CANDIDATES}, such as units=8,16."
        )
    found = {}
    for values in product(*choices.values()):
        settings = dict(zip(choices, values, strict=True))
        name = " ".join([spec.name, *(f"{key}={value}" for key, value in settings.items())])
        found[name] = Candidate(settings, replace(catalogue.model(spec, **settings), name=name))
    return list(found.values())


def score_folds(panel: Panel, task: Task, folds: Sequence[Fold], progress: Progress | None) -> pl.DataFrame:
    """Scores over all stations by variable, model, fold and lead, and for several folds together.

    `fallbacks` counts the forecasts that a model could not make, so that another's was scored in its place.
    """
    parts = groups.split(panel)
    scored = panel.periods[np.any([fold.test for fold in folds], axis=0)]
    plan = Plan(range(int(scored[0]) - 1, int(scored[-1])))
    jobs = list(product(task.models, folds, parts))
    threads = all(takes_parts(spec) or (spec.light and len(parts) == 1) for spec in task.models)
    by_fold: dict[str, list[tuple[Scores, pl.DataFrame]]] = {fold.name: [] for fold in folds}
    for done, found in enumerate(pmap(partial(_score, task, plan), jobs, threads=threads)):
        by_fold[jobs[done][1].name].append(found)
        if progress:
            progress(done + 1, len(jobs))
    if len(folds) > 1:
        by_fold[ALL_FOLDS] = [found for some in by_fold.values() for found in some]
    table = pl.concat(_finished(name, *zip(*found, strict=True)) for name, found in by_fold.items())
    if table.is_empty():
        raise InputError("No forecast had an observation to be scored against. Give a longer record.")
    order = pl.col("model").cast(pl.Enum([spec.name for spec in task.models]))
    return table.sort("variable", order, maintain_order=True)


def _plain(values: Iterable[Any]) -> list[Any]:
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _score(task: Task, plan: Plan, job: tuple[Spec, Fold, Panel]) -> tuple[Scores, pl.DataFrame]:
    spec, fold, panel = job
    targets = panel.periods[fold.test]
    origins = targets[targets >= min(panel.start + NEEDED[panel.freq], targets[-1])] - 1
    if fold.optimistic:
        issuer = Issuer.of(panel, spec, task, fit_parts(spec, panel, fold, task.leads))
    else:
        issuer = Issuer.fit(panel, spec, task, fold.cut(panel))
    table = hindcast_spell(panel, spec, task, origins, issuer).table
    # A later lead can reach a period that belongs to another fold, or that this fit has learnt from.
    table = table.filter(calendar.period_of(pl.col("time"), panel.freq).is_in(targets.tolist()))
    extent = table.group_by("variable", "model", "lead").agg(
        first=pl.col("time").min(),
        last=pl.col("time").max(),
        fallbacks=pl.col("status").str.starts_with("fallback").sum().cast(pl.Int64),
    )
    return plan.scores(table, panel.freq, by_season=False), extent


def _finished(fold: str, scores: Sequence[Scores], extents: Sequence[pl.DataFrame]) -> pl.DataFrame:
    keys = ["variable", "model", "lead"]
    extent = (
        pl.concat(extents)
        .group_by(keys)
        .agg(pl.col("first").min(), pl.col("last").max(), pl.col("fallbacks").sum())
    )
    pooled = Scores.added(scores).pooled().filter(season=ALL).join(extent, on=keys, maintain_order="left")
    return pooled.select(
        "variable",
        "model",
        pl.lit(fold).alias("fold"),
        "lead",
        "first",
        "last",
        *_SHOWN,
        "p_value",
        "verdict",
        "fallbacks",
    )
