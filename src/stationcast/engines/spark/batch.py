"""Runs each group of stations on a Spark executor. The driver sees names and results, not the input."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import polars as pl
import pyarrow as pa
from pyarrow.parquet import read_schema

from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError, NoValuesError
from stationcast.core.panel import SERIES, Panel
from stationcast.engines.spark.session import checked, failures, guarded, session, spread
from stationcast.readers import headings, inputs, steps
from stationcast.readers.options import Options, listed
from stationcast.readers.record import Record
from stationcast.run import groups
from stationcast.run.task import Outcome, Task, Work
from stationcast.store import is_store
from stationcast.store.derive import Contents
from stationcast.store.folder import folder_at
from stationcast.store.tables import Store, exists

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


_BUCKET = 256  # stations that are cleaned together
_CLEANED = pa.schema(
    {
        "station": pa.string(),
        "variable": pa.string(),
        "time": pa.date32(),
        "value": pa.float64(),
        "summary": pa.binary(),
    }
)
_NO_VALUES = pl.DataFrame(
    schema={"station": pl.String, "variable": pl.String, "time": pl.Date, "value": pl.Float64}
)


@dataclass(frozen=True)
class Stations:
    """What the driver knows of the input: each series' key, and the first and last period of all."""

    keys: list[tuple[str, str]]
    start: int
    end: int
    notes: list[str]
    over_groups: Callable[[Work], list[Outcome]]

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(variable for _, variable in self.keys)


def executors_read(source: Any) -> bool:
    """Whether it is one store, or Parquet alone. Anything else is read on the driver, into a panel."""
    given = inputs.several(source)
    if not all(isinstance(one, str | os.PathLike) for one in given):
        return False
    if any(map(_has_manifest, given)):
        return len(given) == 1

    def parquet(path: Path) -> bool:
        files = [path] if path.is_file() else [one for one in path.rglob("[!._]*") if one.is_file()]
        return {file.suffix for file in files} == {".parquet"}

    return all(str(one).startswith("hdfs://") or parquet(Path(one)) for one in given)


@contextmanager
def opened(source: Any, options: Options, task: Task, master: str | None) -> Iterator[Stations]:
    """A panel, or a source that `executors_read`, to be forecast inside the block. `options` has a freq."""
    if task.product.is_spi:
        options = replace(options, variables="precip")
    with session(master) as spark, failures():
        if isinstance(source, Panel):
            over = partial(_over_panel, spark, source)
            yield Stations(source.keys, source.start, source.end, [], over)
        elif _has_manifest(first := inputs.several(source)[0]):
            yield _from_store(spark, str(first), options)
        else:
            yield from _from_parquet(spark, list(map(str, inputs.several(source))), options)


def _has_manifest(source: Any) -> bool:
    return is_store(source) and exists(source)


def _over_panel(spark: "SparkSession", panel: Panel, work: Work) -> list[Outcome]:
    return spread(spark, work, groups.split(panel))


def _from_store(spark: "SparkSession", uri: str, options: Options) -> Stations:
    contents = Contents.of(Store(uri))

    def values(names: Sequence[str]) -> pl.DataFrame:
        return _cleaned(lambda one: steps.combine([contents.record(one, names)], one, ""), options)[0]

    buckets = [some["station"].to_list() for some in contents.stations.iter_slices(_BUCKET)]
    spans = pl.concat([_spans(_NO_VALUES), *spread(spark, lambda names: _spans(values(names)), buckets)])

    def over(work: Work) -> list[Outcome]:
        members = _numbered(spans).group_by("group", maintain_order=True).agg("station")["station"].to_list()
        return spread(spark, lambda names: work(Panel.from_table(values(names), _freq(options))), members)

    return _stations(spans, options, [], over)


def _from_parquet(spark: "SparkSession", paths: list[str], options: Options) -> Iterator[Stations]:
    """Rows are shuffled to buckets of whole stations for the readers, and then to the groups."""
    from pyspark.sql import functions as sql
    from pyspark.sql.pandas.types import from_arrow_schema

    spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    spark.conf.set("spark.sql.sources.partitionColumnTypeInference.enabled", "false")  # station=007 is text
    paths = [path if "://" in path else str(Path(path).resolve()) for path in paths]
    rows = spark.read.parquet(*paths, mergeSchema=True, recursiveFileLookup=True)
    if any("=" in unquote(file.rpartition("/")[0]) for file in rows.inputFiles()):  # folders name columns
        rows = spark.read.parquet(*paths, mergeSchema=True)
    if "station" not in rows.columns:
        raise InputError(
            f"{paths[0]} has no column 'station' for Spark to part it by. `stationcast convert` writes one."
        )
    times = _time_types(rows.inputFiles()[0])

    def clean(bucket: pa.Table) -> pa.Table:
        frame = pl.DataFrame(bucket).drop("_bucket").cast(times)
        gather = cache(lambda: inputs.gather([frame], options))

        def read(one: Options) -> tuple[Record, list[str]]:
            record, remarks = steps.combine(gather().records, one, gather().clock)
            return record, gather().notes + remarks

        result = guarded(_cleaned, read, options)
        table, notes = (_NO_VALUES, result) if isinstance(result, InputError) else result
        summary = pl.DataFrame({"summary": [pickle.dumps((_spans(table), notes))]})
        return pl.concat([table, summary], how="diagonal").to_arrow().cast(_CLEANED)

    count = max(rows.select(sql.approx_count_distinct("station")).collect()[0][0] // _BUCKET + 1, 2)
    buckets = rows.withColumn("_bucket", sql.pmod(sql.hash("station"), count)).repartition(count, "_bucket")
    cleaned = buckets.groupBy("_bucket").applyInArrow(clean, from_arrow_schema(_CLEANED)).persist()
    summaries = [pickle.loads(row[0]) for row in cleaned.select("summary").dropna().collect()]
    notes = [note for _, some in summaries for note in checked(some)]
    spans = pl.concat([_spans(_NO_VALUES), *(some for some, _ in summaries)])

    def over(work: Work) -> list[Outcome]:
        def run(group: pa.Table) -> pa.Table:
            panel = Panel.from_table(pl.DataFrame(group).sort(*SERIES, "time"), _freq(options))
            return pa.table({"first": [panel.stations[0]], "outcome": [pickle.dumps(guarded(work, panel))]})

        numbers = _numbered(spans)
        grouped = cleaned.drop("summary").join(
            sql.broadcast(spark.createDataFrame(numbers.to_arrow(compat_level=pl.CompatLevel.oldest()))),
            "station",
        )
        # A task for each group, because a hash would give some tasks several and others none.
        grouped = grouped.repartitionById(numbers["group"].n_unique(), "group")
        done = grouped.groupBy("group").applyInArrow(run, "first string, outcome binary").collect()
        return [checked(pickle.loads(outcome)) for _, outcome in sorted(done)]

    try:
        yield _stations(spans, options, notes, over)
    finally:
        cleaned.unpersist()


def _time_types(file: str) -> dict[Any, Any]:
    """The time columns as the file has them. Spark forgets their zone, and takes nanoseconds for numbers."""
    address = url2pathname(urlsplit(file).path) if file.startswith("file:") else unquote(file)
    folder, name = os.path.split(address)
    with folder_at(folder).open(name) as content:
        schema = pl.DataFrame(read_schema(content).empty_table()).schema
    return {column: kind for column, kind in schema.items() if isinstance(kind, pl.Datetime)}


def _cleaned(
    read: Callable[[Options], tuple[Record, list[str]]], options: Options
) -> tuple[pl.DataFrame, list[str]]:
    """Some stations' values and notes. A variable that they lack is no error, as others may have it."""
    tables, notes = [_NO_VALUES], []
    for one in [replace(options, variables=name) for name in listed(options.variables)] or [options]:
        with suppress(NoValuesError):
            record, remarks = read(one)
            tables.append(record.to_table())
            notes += remarks
    return pl.concat(tables).unique([*SERIES, "time"], maintain_order=True) if len(tables) > 2 else tables[
        -1
    ], notes


def _spans(values: pl.DataFrame) -> pl.DataFrame:
    return values.group_by(SERIES).agg(first=pl.col("time").min(), last=pl.col("time").max())


def _numbered(spans: pl.DataFrame) -> pl.DataFrame:
    numbers = groups.group_numbers(spans["station"])
    return pl.DataFrame({"station": list(numbers), "group": pl.Series(numbers.values(), dtype=pl.Int32)})


def _freq(options: Options) -> Freq:
    return "daily" if options.freq == "daily" else "monthly"


def _stations(
    spans: pl.DataFrame, options: Options, notes: list[str], over: Callable[[Work], list[Outcome]]
) -> Stations:
    freq, notes = _freq(options), list(dict.fromkeys(notes))
    held = set(map(headings.key, spans["variable"].unique()))
    absent = [
        name for name in listed(options.variables) if headings.key(headings.canonical(name)) not in held
    ]
    if absent or not held:
        raise InputError(
            f"The input has no complete {freq} value of {', '.join(absent) or 'any variable'}. "
            "Check --variables and --freq."
        )
    start, end = (calendar.period(day, freq) for day in spans.select(pl.min("first"), pl.max("last")).row(0))
    summary = (
        f"Spark read {spans['station'].n_unique():,} stations in buckets; {freq}, "
        f"{calendar.label(start, freq)} to {calendar.label(end, freq)}."
    )
    more = [f"{len(notes) - 8:,} more notes like these, from other buckets."] * (len(notes) > 8)
    return Stations(spans.select(SERIES).sort(SERIES).rows(), start, end, [*notes[:8], *more, summary], over)
