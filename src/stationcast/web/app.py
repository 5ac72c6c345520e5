"""The routes. Whatever takes time runs on a thread or in the job queue, so the page always answers."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.resources import files as resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import polars as pl
from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Body, FastAPI, Query, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response

from stationcast import __version__
from stationcast.api.reading import example
from stationcast.core.errors import InputError
from stationcast.report import pages
from stationcast.run.catalogue import CATALOGUE
from stationcast.web import datasets, reference
from stationcast.web.datasets import Dataset, Datasets, UnknownError
from stationcast.web.guard import COOKIE, Guard
from stationcast.web.jobs import BusyError, Jobs
from stationcast.web.schemas import (
    Contents,
    DatasetInfo,
    Info,
    JobInfo,
    JobRequest,
    ModelInfo,
    Problem,
    ReadOptions,
    Receipt,
)

if TYPE_CHECKING:
    from stationcast.web.live import Live

MOST_READINGS = 20_000

_ABOUT = (
    "Upload a dataset, start a job on it, ask for the job until it is done, and fetch its rows or files. "
    "A server that was started with a token needs the header 'Authorization: Bearer TOKEN'. "
    "Status 503 means busy: nothing was done, and the request may be sent again."
)
_STATUS = {InputError: 422, RequestValidationError: 422, UnknownError: 404, BusyError: 503}


def create(
    source: str | None = None,
    live: "Live | None" = None,
    token: str | None = None,
    largest_upload: int = 200_000_000,
) -> FastAPI:
    """The app. `source` is a file, folder or store that is there from the start, as the dataset 'source'."""
    scratch = TemporaryDirectory(prefix="stationcast-", ignore_cleanup_errors=True)
    jobs = Jobs(Path(scratch.name))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with scratch:
            yield
            jobs.close()
        if live:
            live.close()

    app = FastAPI(
        title="stationcast",
        version=__version__,
        description=_ABOUT,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.add_middleware(Guard, token=token, largest_upload=largest_upload)
    for kind in _STATUS:
        app.add_exception_handler(kind, _refuse)
    own = (
        [Dataset(DatasetInfo(id="source", name=Path(source).name or source), source=source)] if source else []
    )
    held = Datasets(
        Path(scratch.name), [*own, Dataset(DatasetInfo(id="example", name="Clemson"), source=example())]
    )
    usable = {name: entry for name, entry in CATALOGUE.items() if entry.usable}
    about = Info(
        version=__version__,
        models=[ModelInfo(name=name, summary=entry.summary) for name, entry in usable.items()],
        dataset=own[0].info if own else None,
        store=live is not None,
        largest_upload=largest_upload,
    )
    api = APIRouter(prefix="/api", responses={"4XX": {"model": Problem}, 503: {"model": Problem}})

    @api.get("/info")
    async def info(request: Request, response: Response) -> Info:
        """The version, the models and the limits."""
        if token:  # links to downloads cannot carry a header
            response.set_cookie(
                COOKIE, token, httponly=True, samesite="strict", secure=request.url.scheme == "https"
            )
        return about

    _dataset_routes(api, held)
    _job_routes(api, held, jobs)
    if live:
        _store_routes(api, live)
    app.include_router(api)
    _page_routes(app)
    return app


class _Lane:
    """Threads for one kind of work, with a bounded line in front, so that it cannot hold up the others."""

    def __init__(self, threads: int, waiting: int) -> None:
        self._limiter, self._room = CapacityLimiter(threads), threads + waiting

    async def run(self, work: Callable[[], Any]) -> Any:
        if not self._room:
            raise BusyError("The server is busy. Try again shortly.")
        self._room -= 1
        try:
            return await to_thread.run_sync(work, limiter=self._limiter)
        finally:
            self._room += 1


def _dataset_routes(api: APIRouter, held: Datasets) -> None:
    readers = _Lane(2, 64)

    @api.post("/datasets", status_code=201)
    def upload(files: list[UploadFile]) -> DatasetInfo:
        """Keep one or more station files as a dataset. The dataset 'example' is always there."""
        return held.add([(file.filename or "upload", file.file) for file in files]).info

    @api.post("/datasets/{dataset}/read")
    async def read(dataset: str, options: ReadOptions) -> Contents:
        """Say how the dataset is read. If it is ambiguous, a 422 names the option that settles it."""
        return await readers.run(lambda: datasets.contents(held[dataset].read(options)))


def _job_routes(api: APIRouter, held: Datasets, jobs: Jobs) -> None:
    @api.post("/jobs", status_code=202)
    async def start(request: JobRequest) -> JobInfo:
        """Queue a forecast or a backtest."""
        return jobs.submit(request, held[request.dataset]).info

    @api.get("/jobs/{job}")
    async def progress(job: str) -> JobInfo:
        """The job's state and progress."""
        return jobs[job].info

    @api.delete("/jobs/{job}")
    async def cancel(job: str) -> JobInfo:
        """Cancel the job, unless it has ended."""
        jobs.cancel(jobs[job])
        return jobs[job].info

    @api.get("/jobs/{job}/rows", response_model=list[dict[str, Any]])
    def rows(
        job: str,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        limit: Annotated[int, Query(ge=1, le=100_000)] = 10_000,
    ) -> Response:
        """A finished job's forecasts or hindcasts, with the columns of the command's table."""
        return _records(pl.scan_parquet(jobs[job].file(jobs[job].table.name)).slice(offset, limit).collect())

    @api.get("/jobs/{job}/files/{name}", response_class=FileResponse)
    def download(job: str, name: str) -> FileResponse:
        """One of a finished job's files: the report or a table."""
        return FileResponse(jobs[job].file(name), filename=name)

    @api.get("/jobs/{job}/view", include_in_schema=False)
    async def view(job: str) -> FileResponse:
        return FileResponse(jobs[job].file("report.html").with_name("view.html"))


def _store_routes(api: APIRouter, live: "Live") -> None:
    # Many writers, since all those that wait share one commit.
    writers, viewers = _Lane(64, 64), _Lane(2, 128)

    @api.post("/readings")
    async def readings(items: Annotated[list[dict[str, Any]], Body(max_length=MOST_READINGS)]) -> Receipt:
        """Store readings of station, variable, time and value. The answer comes once they are durable."""
        return await writers.run(lambda: live.append(items))

    @api.get("/status")
    async def status() -> dict[str, Any]:
        """The store's lag, its stations, its quarantine and the running skill of its forecasts."""
        return await viewers.run(lambda: live.status().to_dict())

    @api.get("/forecasts", response_model=list[dict[str, Any]])
    async def forecasts(station: str | None = None) -> Response:
        """The store's newest forecasts, of one station or of all."""
        return await viewers.run(lambda: _records(live.forecasts(station)))

    @api.get("/live", include_in_schema=False)
    async def view(station: str | None = None) -> HTMLResponse:
        return HTMLResponse(await viewers.run(lambda: live.page(station).fragment()))


def _page_routes(app: FastAPI) -> None:
    def asset(name: str) -> str:
        return resources("stationcast.web").joinpath("assets", name).read_text(encoding="utf-8")

    def serve(path: str, content: str, media: str) -> None:
        async def answer() -> Response:
            return Response(content, media_type=media)

        app.get(path, include_in_schema=False)(answer)

    serve("/", asset("index.html"), "text/html")
    serve("/app.css", pages.stylesheet() + asset("app.css"), "text/css")
    serve("/app.js", pages.script() + asset("app.js"), "text/javascript")

    @app.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        # The page brings its own policy, which the app's would only narrow.
        policy = {"Content-Security-Policy": "frame-ancestors 'none'"}
        return HTMLResponse(reference.page(app.openapi()).html(), headers=policy)


def _records(table: pl.DataFrame) -> Response:
    return Response(table.write_json(), media_type="application/json")


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors()[:5])
        return JSONResponse({"detail": " ".join(faults)}, status)
    body: dict[str, Any] = {"detail": str(error)}
    if getattr(error, "option", None) in ReadOptions.model_fields:
        body |= {"option": vars(error)["option"], "choices": list(vars(error)["choices"])}
    return JSONResponse(body, status, {"Retry-After": "2"} if status == 503 else None)
