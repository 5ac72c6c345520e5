"""Reads the input where the chosen engine needs it, and runs a task there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from stationcast.api.reading import Observations, read
from stationcast.api.tasks import check_against, check_engine, rows_for
from stationcast.core.calendar import Freq
from stationcast.core.errors import require
from stationcast.core.panel import Panel
from stationcast.core.parallel import limit_jobs
from stationcast.engines import local
from stationcast.readers.options import Options
from stationcast.run.findings import Findings
from stationcast.run.task import Outcome, Progress, Task, Work


@dataclass(frozen=True)
class Run:
    """`series` has `keys`, `start` and `end`: a panel, or what Spark's driver knows of one.

    `observations` is None where Spark's executors read the input.
    """

    task: Task
    freq: Freq
    series: Any
    observations: Observations | None

    def over_groups(self, work: Work, progress: Progress | None, brief: bool = False) -> Outcome:
        if isinstance(self.series, Panel):
            return Outcome.joined(local.over_groups(self.series, work, progress, brief))
        return Outcome.joined(self.series.over_groups(work))

    def findings(self, outcome: Outcome, **options: Any) -> Findings:
        if (given := self.observations) is None:
            return Findings(self.task, outcome, self.freq, None, self.series.notes, None, dict, options)
        panel = rows_for(self.task, given.panel)
        return Findings(
            self.task, outcome, self.freq, panel, given.notes, given.positions, _Hashes(given), options
        )


@dataclass(frozen=True)
class _Hashes:
    """Hashes the inputs only if a report asks. Unlike a lambda, it lets a result be pickled."""

    observations: Observations

    def __call__(self) -> dict[str, str]:
        return self.observations.inputs


@contextmanager
def opened(
    source: Any,
    task: Task,
    freq: Freq,
    engine: str,
    master: str | None,
    jobs: int | None,
    reading: dict[str, Any],
) -> Iterator[Run]:
    check_engine(engine, master)
    with limit_jobs(jobs):
        if engine == "local":
            observations = read(source, freq=freq, **reading)
            yield Run(task, freq, rows_for(task, observations.panel), observations)
            return
        require("spark", "--engine spark")
        from stationcast.engines.spark import batch

        on_driver = None if batch.executors_read(source) else read(source, freq=freq, **reading)
        given = source if on_driver is None else rows_for(task, on_driver.panel)
        with batch.opened(given, Options(freq=freq, **reading), task, master) as stations:
            check_against(task, set(stations.variables), stations.start, stations.end, freq)
            yield Run(task, freq, stations, on_driver)
