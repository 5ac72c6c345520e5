"""The outlook for one group of stations. Local runs, Spark and streaming all call `forecast_group`."""

import numpy as np
import polars as pl

from stationcast.core import calendar, climatology
from stationcast.core.calendar import PER_YEAR, Freq
from stationcast.core.climatology import NEEDED
from stationcast.core.model import Fitted
from stationcast.core.panel import SERIES, Panel
from stationcast.run.backtest import Plan, hindcast
from stationcast.run.cases import Cases
from stationcast.run.issuing import Issuer
from stationcast.run.task import Outcome, Progress, Task
from stationcast.verify.scores import ALL, NOT_VERIFIED, Scores

STALE_AFTER: dict[Freq, int] = {"monthly": 12, "daily": 60}
# How far back hindcasts reach, in years, and the periods between their origins.
_VERIFIED: dict[Freq, tuple[int, int]] = {"monthly": (20, 1), "daily": (5, 9)}
_REFIT_YEARS = 5
_FEW_SERIES = 48  # up to which a report shows each station's skill by season
_SKILL = {
    "crps_skill": "skill",
    "crps_skill_low": "skill_low",
    "crps_skill_high": "skill_high",
    "verdict": "verdict",
}


def forecast_group(
    panel: Panel,
    task: Task,
    origin: int,
    verify: bool = True,
    fitted: Fitted | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """The first model's outlook from `origin`, the last period of the whole input.

    It is fitted now unless an earlier `fitted` of the same rows is given. With `verify`, each row carries the
    skill of hindcasts at its station and lead. A stale record keeps its rows, without a forecast.
    """
    spec = task.models[0]
    issuer = Issuer.of(panel, spec, task, fitted) if fitted else Issuer.fit(panel, spec, task, origin)
    origins = np.array([origin])
    cases = Cases(panel, origins, task)
    issued = cases.indexed(issuer.issue(panel, task, origins))
    seen = ~np.isnan(panel.values) & (panel.periods <= origin)
    last_seen = panel.end - seen[:, ::-1].argmax(axis=1)
    stale = seen.any(axis=1) & (origin - last_seen > STALE_AFTER[panel.freq])
    issued.members[stale] = np.nan
    issued.status[stale, 0] = [
        f"stale: the record ends in {calendar.label(last, panel.freq)}" for last in last_seen[stale]
    ]
    unknown = np.isnan(cases.record.at(climatology.running(origin, cases.ends, panel.freq))).all(axis=-1)
    issued.members[unknown] = np.nan
    table = cases.table(spec.name, issued, {})

    scores = _verified(panel, task, origin, progress) if verify and not stale.all() else None
    if scores is None:
        skill = dict.fromkeys(_SKILL.values(), pl.lit(None, pl.Float64))
        table = table.with_columns(**skill)
    else:
        shown = scores.stations.filter(season=ALL).select(*SERIES, "lead", *_SKILL).rename(_SKILL)
        table = table.join(shown, on=[*SERIES, "lead"], how="left", maintain_order="left")
    table = table.with_columns(pl.when(pl.col("mean").is_not_null()).then(pl.col(_SKILL.values())))
    return Outcome(
        table.with_columns(pl.col("verdict").cast(pl.String).fill_null(NOT_VERIFIED)),
        scores,
        issuer.details(),
    )


def _verified(panel: Panel, task: Task, origin: int, progress: Progress | None) -> Scores | None:
    """Scores of past-only hindcasts. At least the first third of the record is kept for the first fit."""
    spec, freq = task.models[0], panel.freq
    years, every = _VERIFIED[freq]
    begins = panel.start + int(np.isnan(panel.values).all(axis=0).argmin())
    first = max(
        origin - round(years * PER_YEAR[freq]),
        begins + max(NEEDED[freq], (origin - begins) // 3),
        getattr(spec.model, "trained_through", begins),
    )
    if first >= origin - task.product.ahead:
        return None
    refit_years = max(getattr(spec.model, "refit_years", 1), _REFIT_YEARS)
    plan = Plan(range(first, origin, every), round(min(refit_years * PER_YEAR[freq], max(first - begins, 1))))
    if hasattr(spec.model, "trained_through"):
        plan = Plan(plan.origins)
    tables, total = [], len(plan.spells(spec, freq))
    for part in hindcast(panel, spec, task, plan):
        tables.append(part.table)
        if progress:
            progress(len(tables), total)
    ends = calendar.period_of(pl.col("origin"), freq) + pl.col("lead") + task.product.ahead
    return plan.scores(pl.concat(tables).filter(ends <= origin), freq, by_season=len(panel) <= _FEW_SERIES)
