"""Forecasts and backtests, run one at a time behind a bounded queue. Each one uses all the cores."""

import logging
import secrets
import shutil
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import active_children
from pathlib import Path
from threading import Condition, Thread

import polars as pl

from stationcast.api.backtesting import backtest
from stationcast.api.forecasting import forecast
from stationcast.api.outcomes import Backtest, Outlook
from stationcast.api.reading import Observations
from stationcast.api.result import write_table
from stationcast.core.errors import InputError
from stationcast.web.datasets import Dataset, UnknownError
from stationcast.web.schemas import JobInfo, JobRequest

WAITING = 16
KEPT = 64

_log = logging.getLogger(__name__)


class BusyError(Exception):
    """There is no room for the request now; it may be sent again."""


class _CancelledError(Exception):
    pass


@dataclass(frozen=True)
class Job:
    """Results lie in `folder`, so finished jobs hold no memory."""

    info: JobInfo
    request: JobRequest
    dataset: Dataset
    folder: Path

    @property
    def table(self) -> Path:
        return self.folder / ("forecast.parquet" if self.request.kind == "forecast" else "hindcasts.parquet")

    def file(self, name: str) -> Path:
        if name not in self.info.files:
            raise UnknownError(f"This job is {self.info.state} and has no file {name!r}.")
        path = self.folder / name
        if not path.exists():  # a large backtest's CSV takes seconds, and is seldom wanted
            write_table(pl.read_parquet(self.table), path)
        return path

    def progress(self, done: int, total: int) -> None:
        if self.info.state == "cancelled":
            raise _CancelledError
        self.info.done, self.info.total = done, total


class Jobs:
    def __init__(self, folder: Path) -> None:
        self._folder, self._changed = folder, Condition()
        self._jobs: dict[str, Job] = {}
        self._waiting: deque[Job] = deque()
        Thread(target=self._work, daemon=True).start()

    def submit(self, request: JobRequest, dataset: Dataset) -> Job:
        if request.kind == "forecast" and len(request.models) > 1:
            raise InputError("A forecast takes one model. Ask for a backtest to compare several.")
        key = secrets.token_hex(12)
        job = Job(JobInfo.model_validate({"id": key}), request, dataset, self._folder / key)
        with self._changed:
            if len(self._waiting) >= WAITING:
                raise BusyError(f"The server is busy: {WAITING} jobs are waiting. Try again shortly.")
            ended = [old for old in self._jobs.values() if old.info.state not in ("queued", "running")]
            for old in ended[:-KEPT]:
                del self._jobs[old.info.id]
                shutil.rmtree(old.folder, ignore_errors=True)
            self._jobs[key] = job
            self._waiting.append(job)
            self._changed.notify()
        return job

    def __getitem__(self, key: str) -> Job:
        found = self._jobs.get(key)
        if found is None:
            raise UnknownError(f"There is no such job here. Only the last {KEPT} are kept.")
        return found

    def cancel(self, job: Job) -> None:
        """A running job stops once the piece in hand is finished."""
        with self._changed:
            if job.info.state == "queued":
                self._waiting.remove(job)
            if job.info.state in ("queued", "running"):
                job.info.state = "cancelled"

    def close(self) -> None:
        """Cancel all, and end the worker processes, whose work would otherwise hold up the exit."""
        for job in list(self._jobs.values()):
            self.cancel(job)
        for worker in active_children():
            worker.terminate()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                job = self._waiting.popleft()
                job.info.state = "running"
            files, error = [], None
            try:
                with suppress(_CancelledError):
                    files = _run(job)
            except (InputError, UnknownError) as problem:
                error = str(problem)
            except (Exception, pl.exceptions.PanicException):  # one job's fault must not end the queue
                if job.info.state != "cancelled":
                    _log.exception("A job failed")
                error = "This is a fault in stationcast, not in the file. The server's log has the details."
            with self._changed:
                if job.info.state == "running":
                    job.info.files, job.info.error = files, error
                    job.info.state = "failed" if error else "done"


def _run(job: Job) -> list[str]:
    """Write the job's results, and name those that can be downloaded."""
    asked = job.request
    observations = _only(job.dataset.read(asked.reading), asked.stations)
    common = asked.model_dump(include={"horizon", "product", "normals", "thresholds"})
    common |= {"freq": asked.reading.freq, "progress": job.progress}
    job.progress(0, 0)
    result: Outlook | Backtest
    if asked.kind == "forecast":
        result = forecast(observations, model=asked.models[0], verify=asked.verify, **common)
    else:
        result = backtest(observations, models=asked.models, start=asked.start, **common)
    job.progress(1, 1)
    chosen = asked.reading.model_dump(exclude_none=True) | {"stations": asked.stations}
    options = {name: ", ".join(value) if isinstance(value, list) else value for name, value in chosen.items()}
    findings = replace(result.findings, options={**result.findings.options, **options})
    page = replace(result, findings=findings).page()
    result.write(job.table)
    fragment = page.fragment()
    (job.folder / "view.html").write_text(fragment, encoding="utf-8")
    (job.folder / "report.html").write_text(page.html(fragment), encoding="utf-8")
    if result.scores.width:
        write_table(result.scores, job.folder / "scores.csv")
    return [
        "report.html",
        f"{job.table.stem}.csv",
        job.table.name,
        *["scores.csv"] * bool(result.scores.width),
    ]


def _only(observations: Observations, stations: list[str] | None) -> Observations:
    if stations is None:
        return observations
    record, wanted = observations.record, set(stations)
    for unknown in sorted(wanted - {key.station for key in record.keys}):
        raise InputError(f"The dataset has no station {unknown!r}.")
    return replace(observations, record=record.select([key.station in wanted for key in record.keys]))
