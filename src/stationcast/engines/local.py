"""Runs each group of stations on this machine's cores."""

from functools import partial

from stationcast.core.model import Fitted
from stationcast.core.panel import Panel
from stationcast.core.parallel import pmap
from stationcast.run import fitting, groups
from stationcast.run.task import Outcome, Progress, Task, Work


def fit(panel: Panel, task: Task) -> list[Fitted]:
    """The first model's fit to each group, through the last period."""
    spec = task.models[0]
    pasts = [group.history(panel.end, task.predictors, task.leads) for group in groups.split(panel)]
    return list(pmap(partial(fitting.fit, spec, horizon=task.leads), pasts, threads=spec.light))


def over_groups(panel: Panel, work: Work, progress: Progress | None, brief: bool = False) -> list[Outcome]:
    """Each group's outcome. `brief` work runs on threads, since it would not repay starting a process."""
    parts = groups.split(panel)
    if len(parts) == 1:
        return [work(parts[0], progress=progress)]
    done = []
    for outcome in pmap(work, parts, threads=brief):
        done.append(outcome)
        if progress:
            progress(len(done), len(parts))
    return done
