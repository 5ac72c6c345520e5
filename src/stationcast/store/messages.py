"""JSON messages to rows of the readings table, and back. A bad message becomes a row with a reason."""

import datetime as dt
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from stationcast.core.variables import VARIABLES, describe
from stationcast.readers.clean import FIRST_YEAR, plausible
from stationcast.store.tables import INSTANT, Days

LONGEST = 4096
"""Bytes in a message. The quarantine keeps this many of a longer one."""

_FIELDS = {
    "station": pl.String,
    "variable": pl.String,
    "time": pl.String,
    "value": pl.Float64,
    "revision": pl.Int64,
}
_NAMES = {alias: name for name, variable in VARIABLES.items() for alias in (name, *variable.aliases)}
_TEXT = r'"[^"\\\x00-\x1f\x{FFFD}]+"'
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_PLAIN = rf'^\{{"station": ?{_TEXT}, ?"variable": ?{_TEXT}, ?"time": ?{_TEXT}, ?"value": ?{_NUMBER}\}}$'
_TIME = (
    r"^(?<month>[0-9]{4}-[0-9]{2})(?:(?<day>-[0-9]{2})(?:[Tt ](?<clock>[0-9]{2}:[0-9]{2})"
    r"(?<seconds>:[0-5][0-9](?:\.[0-9]{1,9})?)?"
    r"(?<zone>[Zz]|(?<sign>[-+])(?<hours>0[0-9]|1[0-4])(?::?(?<minutes>[0-5][0-9]))?)?)?)?$"
)


@dataclass(frozen=True)
class Rules:
    """A store's days, and the only stations that are let in, if there is such a list."""

    days: Days
    stations: tuple[str, ...] | None = None


def parse(payloads: Sequence[bytes | None], rules: Rules) -> pl.DataFrame:
    """One row for each message, in order: the reading, or else its `reason` and `payload`."""
    rows = _decoded(payloads)
    # Few distinct names and times recur in many messages, so each is looked at once.
    for column, meaning in (("station", _stations), ("variable", _variables), ("time", _times)):
        distinct = rows.select(pl.col(column).unique().alias("text"))
        found = distinct.hstack(meaning(distinct, rules))
        if found.width > 2 or not found["text"].equals(found[column]):
            rows = rows.rename({column: "text"})
            rows = rows.join(found, on="text", how="left", nulls_equal=True, maintain_order="left").drop(
                "text"
            )
    possible = pl.any_horizontal(
        (pl.col("step") == step) & plausible(step) for step in found["step"].unique()
    )
    reason = pl.coalesce(
        "reason",
        pl.when(pl.col("station").is_null()).then(
            pl.lit("bad station" if rules.stations is None else "unknown station")
        ),
        pl.when(pl.col("variable").is_null()).then(pl.lit("bad variable")),
        "untimely",
        pl.when(~pl.col("value").is_finite().fill_null(False)).then(pl.lit("value is not a finite number")),
        pl.when(~possible).then(pl.lit("impossible value")),
    )
    rows = rows.with_columns(reason=reason).drop("untimely")
    rejected = rows["reason"].is_not_null().arg_true()
    kept = pl.Series([(payloads[row] or b"")[:LONGEST] for row in rejected], dtype=pl.Binary)
    bad = pl.col("reason").is_not_null()
    return rows.with_columns(
        payload=kept.gather(rows.select(pl.when(bad).then(bad.cum_sum()) - 1).to_series())
    )


def with_days(rows: pl.DataFrame, days: Days) -> pl.DataFrame:
    """Add the `day` of each time, utc_offset and step. The store's zone, if it has one, replaces the offset."""
    time, offset, within = pl.col("time"), pl.col("utc_offset"), pl.col("step") == "subdaily"
    if days.timezone:
        local = time.dt.convert_time_zone(days.timezone)
        own = (local.dt.base_utc_offset() + local.dt.dst_offset()).dt.total_seconds()
        offset = pl.when(within).then(own).otherwise(offset).cast(pl.Int32)
    shift = pl.when(within).then(offset - 3600 * days.day_start).otherwise(0)
    return rows.with_columns(utc_offset=offset, day=(time + pl.duration(seconds=shift)).dt.date())


def encode(rows: pl.DataFrame) -> pl.Series:
    """Station, variable, time, utc_offset (null if unknown), step and value as messages."""
    offset = pl.col("utc_offset")
    clock = pl.col("time") + pl.duration(seconds=offset.fill_null(0))
    parts = ((offset.abs() // 3600), (offset.abs() // 60 % 60))
    sign = pl.when(offset < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
    zone = pl.format("{}{}:{}", sign, *(part.cast(pl.String).str.zfill(2) for part in parts)).fill_null("")
    time = (
        pl.when(step="subdaily")
        .then(clock.dt.strftime("%Y-%m-%dT%H:%M:%S%.f") + zone)
        .when(step="daily")
        .then(clock.dt.strftime("%Y-%m-%d"))
        .otherwise(clock.dt.strftime("%Y-%m"))
    )
    return rows.select(
        pl.struct("station", "variable", time.alias("time"), "value").struct.json_encode()
    ).to_series()


def _decoded(payloads: Sequence[bytes | None]) -> pl.DataFrame:
    """The fields as they were sent. Messages in the documented order are split as a whole, ten times quicker."""
    lines: Any = payloads
    text = b"" if None in payloads else b"\n".join(lines)
    if not text or text.count(b"\n") >= len(payloads):
        lines = [b"" if payload is None or b"\n" in payload else payload for payload in payloads]
        text = b"\n".join(lines)
    each = pl.Series([text.decode(errors="replace")]).str.split("\n").explode()
    plain = (each.str.contains(_PLAIN) & (each.str.len_bytes() <= LONGEST)).to_numpy()
    if plain.all():
        return _split(text)
    schema = _FIELDS | {"reason": pl.String}
    others = pl.DataFrame(list(map(_fields, compress(payloads, (~plain).tolist()))), schema, orient="row")
    if not plain.any():
        return others
    rows = pl.concat([_split(b"\n".join(compress(lines, plain.tolist()))), others])
    return rows[np.argsort(np.argsort(~plain, kind="stable"), kind="stable")]


def _split(text: bytes) -> pl.DataFrame:
    schema = {str(column): pl.String for column in range(15)}
    cells = pl.scan_csv(text, has_header=False, separator='"', quote_char=None, schema=schema)
    return cells.select(
        station="3",
        variable="7",
        time="11",
        value=pl.col("14").str.strip_chars(": }").cast(pl.Float64),
        revision=pl.lit(0, pl.Int64),
        reason=pl.lit(None, pl.String),
    ).collect()


def _fields(payload: bytes | None) -> tuple[Any, ...]:
    def rejected(reason: str) -> tuple[Any, ...]:
        return None, None, None, None, None, reason

    if not payload:
        return rejected("empty message")
    if len(payload) > LONGEST:
        return rejected("message too long")
    try:
        # As floats, whole numbers of any length become what the quick path makes of them.
        message = json.loads(payload.decode("utf-8-sig"), parse_int=float)
    except UnicodeDecodeError:
        return rejected("not UTF-8")
    except (ValueError, RecursionError):
        return rejected("not JSON")
    if not isinstance(message, dict):
        return rejected("not a JSON object")
    station, variable, time, value = map(message.get, ("station", "variable", "time", "value"))
    if type(station) is float and station.is_integer() and abs(station) < 1e15:
        station = str(int(station))
    station, variable, time = (_text(field) for field in (station, variable, time))
    revision = message.get("revision", 0.0)
    if type(revision) is not float or not (revision.is_integer() and 0 <= revision < 2**53):
        return rejected("bad revision")
    if variable and "units" in message:
        expected = describe(_NAMES.get(variable.strip().lower(), variable)).units
        if expected and message["units"] != expected:
            return rejected("other units than the store's")
    return station, variable, time, value if type(value) is float else None, int(revision), None


def _text(field: object) -> str | None:
    """Text that can be stored. JSON can spell half of a surrogate pair, which cannot."""
    return field if isinstance(field, str) and field.encode(errors="replace").decode() == field else None


def _name(longest: int) -> pl.Expr:
    name = pl.col("text").str.strip_chars()
    return pl.when(name.str.len_chars().is_between(1, longest) & ~name.str.contains(r"\p{Cc}")).then(name)


def _stations(distinct: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    name = _name(200)
    return distinct.select(
        station=name if rules.stations is None else pl.when(name.is_in(rules.stations)).then(name)
    )


def _variables(distinct: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    name = _name(64)
    return distinct.select(variable=name.str.to_lowercase().replace_strict(_NAMES, default=name))


def _times(distinct: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """A month or a date stands for that whole period, and a time of day for one reading."""
    parts = distinct["text"].str.strip_chars().str.extract_groups(_TIME).struct.unnest()
    day, clock, seconds = (pl.col(name) for name in ("day", "clock", "seconds"))
    written = pl.format(
        "{}{} {}{}", "month", day.fill_null("-01"), clock.fill_null("00:00"), seconds.fill_null(":00")
    )
    minutes = 60 * pl.col("hours").cast(pl.Int32) + pl.col("minutes").cast(pl.Int32).fill_null(0)
    offset = (60 * pl.when(sign="-").then(-minutes).otherwise(minutes)).fill_null(0)
    on_clock = written.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    time, zoned = on_clock.cast(INSTANT) - pl.duration(seconds=offset), pl.col("zone").is_not_null()
    if zone := rules.days.timezone:
        local = on_clock.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        time = pl.when(zoned | clock.is_null()).then(time).otherwise(local.dt.convert_time_zone("UTC"))
    step = pl.when(clock.is_not_null()).then(pl.lit("subdaily")).when(day.is_not_null()).then(pl.lit("daily"))
    # A time without a zone may be up to 14 hours ahead of UTC, and an hour is allowed for a fast clock.
    allowed = pl.duration(hours=pl.when(zoned).then(1).otherwise(15))
    reason = (
        pl.when(on_clock.is_null() | (on_clock.dt.year() < FIRST_YEAR))
        .then(pl.lit("bad time"))
        .when(time.is_null())
        .then(pl.lit("time needs its offset, as the clocks changed"))
        .when(time - allowed > dt.datetime.now(dt.UTC))
        .then(pl.lit("time in the future"))
    )
    times = parts.select(
        time=time, utc_offset=offset, step=step.otherwise(pl.lit("monthly")), untimely=reason
    )
    return with_days(times, rules.days)
