"""Runs each group of stations on this machine's cores."""

from collections.abc import Callable
from functools import partial

from stationcast.core.model import Fitted
from stationcast.core.panel import Panel
from stationcast.core.parallel import pmap
from stationcast.run import fitting, groups
from stationcast.run.backtest import Plan, backtest_group
from stationcast.run.forecast import forecast_group
from stationcast.run.task import Outcome, Progress, Task


def forecast(panel: Panel, task: Task, verify: bool, progress: Progress | None = None) -> Outcome:
    work = partial(forecast_group, task=task, origin=panel.end, verify=verify)
    return _over_groups(work, panel, progress, threads=task.models[0].light and not verify)


def backtest(panel: Panel, task: Task, plan: Plan, progress: Progress | None = None) -> Outcome:
    return _over_groups(partial(backtest_group, task=task, plan=plan), panel, progress, threads=False)


def fit(panel: Panel, task: Task) -> list[Fitted]:
    """The first model's fit to each group, through the last period."""
    spec = task.models[0]
    pasts = [group.history(panel.end, task.predictors, task.leads) for group in groups.split(panel)]
    return list(pmap(partial(fitting.fit, spec, horizon=task.leads), pasts, threads=spec.light))


def _over_groups(
    work: Callable[..., Outcome], panel: Panel, progress: Progress | None, threads: bool
) -> Outcome:
    parts = groups.split(panel)
    if len(parts) == 1:
        return Outcome.joined([work(parts[0], progress=progress)])
    done = []
    for outcome in pmap(work, parts, threads=threads):
        done.append(outcome)
        if progress:
            progress(len(done), len(parts))
    return Outcome.joined(done)
