"""The bodies of requests and answers. Their docstrings and descriptions make the OpenAPI page."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from stationcast.core.calendar import Freq
from stationcast.run.catalogue import in_catalogue

_MOST_WRAPPERS = 2


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ReadOptions(_Request):
    """How to read a dataset, as in `stationcast.read`. Most files need none of these."""

    freq: Freq = Field("monthly", description="The step to work at.")
    variables: list[str] | None = Field(None, description="Only these, such as tmean and precip.")
    variable: str | None = Field(None, description="What a table with no such label holds.")
    units: list[str] | None = Field(None, description="metric, us, tenths, or units such as precip=inch.")
    station: str | None = Field(None, description="The station of files that name none.")
    columns: list[str] | None = Field(None, description="What columns hold, such as time=Datum.")
    sheet: str | None = Field(None, description="Only this sheet of a workbook.")
    missing: list[str] | None = Field(None, description="More texts or numbers that mean missing.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="How to read 01/02/03.")
    decimal: Literal["point", "comma"] | None = Field(None, description="How to read 1,234.")
    timezone: str | None = Field(None, description="The station's clock, such as Europe/Berlin.")
    day_start: int | None = Field(None, description="The hour at which a day of sub-daily readings begins.")
    duplicates: Literal["first", "last"] | None = Field(None, description="Which of two values to keep.")
    points: list[str] | None = Field(None, description="Points of a grid, each as LAT,LON.")


class JobRequest(_Request):
    """A forecast with one model, or a backtest that compares several."""

    dataset: str = Field(description="A dataset's id.")
    kind: Literal["forecast", "backtest"] = "forecast"
    reading: ReadOptions = Field(default_factory=lambda: ReadOptions.model_validate({}))
    stations: list[str] | None = Field(None, min_length=1, description="Only these. By default all.")
    models: list[str] = Field(["auto"], min_length=1, max_length=8, description="Names from /api/info.")
    horizon: int | None = Field(None, description="Periods ahead. By default 6 months or 14 days.")
    product: str = Field("periods", description="periods, seasons, years, spi3 or spi6.")
    normals: str | None = Field(None, description="Years such as 1991-2020.")
    thresholds: dict[str, float] = Field({}, description="By variable, a value whose chance is wanted.")
    verify: bool = Field(True, description="Whether a forecast is scored on hindcasts.")
    start: str | None = Field(None, description="The first period that a backtest forecasts, as YYYY-MM.")

    @field_validator("models")
    @classmethod
    def _only_the_catalogue(cls, names: list[str]) -> list[str]:
        for name in names:
            if not in_catalogue(name) or name.count("+") > _MOST_WRAPPERS:
                raise ValueError(f"{name!r} is not in the catalogue, which /api/info lists")
        return names


class Problem(BaseModel):
    """Any refusal. Where a file can be read in two ways, the reading `option` and its `choices` settle it."""

    detail: str
    option: str | None = None
    choices: list[str] = []


class DatasetInfo(BaseModel):
    """Uploaded files, or what the server was started on."""

    id: str
    name: str


class ModelInfo(BaseModel):
    """A model whose libraries are installed."""

    name: str
    summary: str


class Info(BaseModel):
    """What this server offers."""

    version: str
    models: list[ModelInfo]
    dataset: DatasetInfo | None = Field(description="The file or store that it was started on.")
    store: bool = Field(description="Whether it takes readings.")
    largest_upload: int = Field(description="In bytes.")


class SeriesInfo(BaseModel):
    """One variable at one station. `missing` counts the gaps between `first` and `last`."""

    station: str
    variable: str
    title: str
    first: dt.date
    last: dt.date
    observed: int
    missing: int
    lowest: float
    highest: float


class Contents(BaseModel):
    """How a dataset was read."""

    notes: list[str]
    series: list[SeriesInfo]


class JobInfo(BaseModel):
    """A job has finished `done` of its `total` pieces. A total of 0 means that it is not known yet."""

    id: str
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    done: int = 0
    total: int = 0
    error: str | None = None
    files: list[str] = Field([], description="Names for /api/jobs/{job}/files/{name}.")


class Rejection(BaseModel):
    """A reading that went to the store's quarantine, by its place in the request."""

    index: int
    reason: str


class Receipt(BaseModel):
    """Sent once every reading of the request is on disk."""

    accepted: int
    rejected: list[Rejection]
