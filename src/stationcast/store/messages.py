"""JSON messages to rows of the readings table, and back. A bad message becomes a row with a reason."""

import datetime as dt
import json
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stationcast.core.variables import VARIABLES, describe
from stationcast.readers.clean import FIRST_YEAR, limits
from stationcast.store.tables import INSTANT, Days

LONGEST = 4096
"""Bytes in a message. The quarantine keeps this many of a longer one."""

_FIELDS = {"station": pl.String, "variable": pl.String, "time": pl.String, "value": pl.Float64}
_NAMES = {alias: name for name, variable in VARIABLES.items() for alias in (name, *variable.aliases)}
_TEXT = r'"([^"\\\x00-\x1f\x{FFFD}]+)"'
_NUMBER = r"(-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)"
_BETWEEN_COMMAS = {
    "station": rf'^\{{"station": ?{_TEXT}$',
    "variable": rf'^ ?"variable": ?{_TEXT}$',
    "time": rf'^ ?"time": ?{_TEXT}$',
    "value": rf'^ ?"value": ?{_NUMBER}\}}$',
}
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


class Payloads:
    """Messages as lines of one text. Added a few at a time, they are joined while in the CPU's cache."""

    def __init__(self, payloads: Sequence[bytes | None] = ()) -> None:
        self._parts = [",".join(_FIELDS).encode()]
        self.sizes = array("q")
        self.extend(payloads)

    def extend(self, payloads: Sequence[bytes | None]) -> None:
        if payloads:
            lines: Any = payloads if all(payloads) else [payload or b"" for payload in payloads]
            self._parts.append(b"\n".join(lines))
            self.sizes.fromlist(list(map(len, lines)))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def text(self) -> bytes:
        """A line of headings, then the messages. Nothing may be added after this."""
        return b"\n".join([*self._parts, b""])

    def take(self, rows: np.ndarray) -> list[bytes]:
        sizes = np.asarray(self.sizes)
        ends = np.cumsum(sizes + 1)[rows] + len(self._parts[0])
        return [
            self.text[start:end]
            for start, end in zip((ends - sizes[rows]).tolist(), ends.tolist(), strict=True)
        ]


def parse(payloads: Payloads, rules: Rules) -> pl.DataFrame:
    """One row for each message, in order: the reading, or else its `reason` and `payload`."""
    fields, rows = _decoded(payloads)
    for name, meaning in (("station", _stations), ("variable", _variables), ("time", _times)):
        rows = rows.hstack(meaning(fields[name].distinct.to_frame("text"), rules)[fields[name].codes])
    value = pl.col("value")
    possible = value.is_between("least", pl.when("monthly").then("most_monthly").otherwise("most"))
    unnamed = "bad station" if rules.stations is None else "unknown station"
    checks = [
        (pl.col("reason").is_not_null(), pl.col("reason")),
        (pl.col("station").is_null(), pl.lit(unnamed)),
        (pl.col("variable").is_null(), pl.lit("bad variable")),
        (pl.col("untimely").is_not_null(), pl.col("untimely")),
        (~value.is_finite().fill_null(False), pl.lit("value is not a finite number")),
        (~possible, pl.lit("impossible value")),
    ]
    rows = rows.with_columns(value=fields["value"].distinct.gather(fields["value"].codes))
    bad = rows.select(pl.any_horizontal(failed for failed, _ in checks)).to_series()
    if bad.any():
        kept = pl.Series([payload[:LONGEST] for payload in payloads.take(bad.arg_true().to_numpy())])
        place = pl.select(pl.when(bad).then(bad.cum_sum()) - 1).to_series()
        reason = pl.coalesce(pl.when(failed).then(why) for failed, why in checks)
        rows = rows.with_columns(reason=reason, payload=kept.gather(place))
    return rows.drop("untimely", "monthly", "least", "most", "most_monthly")


def with_days(rows: pl.DataFrame, days: Days) -> pl.DataFrame:
    """Add the `day` of each time, utc_offset and step. The store's zone, if any, replaces the offset."""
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


class _Coded(NamedTuple):
    """A column as its few distinct values, each looked at once, and each row's place among them."""

    distinct: pl.Series
    codes: pl.Series

    @classmethod
    def of(cls, column: pl.Series) -> "_Coded":
        """From a column with categories of its own. The last of the distinct values is null."""
        codes = column.to_physical()
        count = int(codes.max() or 0) + 1 if codes.count() else 0  # type: ignore[arg-type]
        distinct = pl.int_range(count, dtype=pl.UInt32, eager=True).cat.to(column.dtype).cast(pl.String)
        return cls(distinct.extend_constant(None, 1), codes.fill_null(count))


def _categories() -> pl.Categorical:
    return pl.Categorical(pl.Categories.random())  # the shared ones would keep every time stamp for ever


def _decoded(payloads: Payloads) -> tuple[dict[str, _Coded], pl.DataFrame]:
    """The four fields as they were sent, and each message's `revision`, and `reason` if it is not such JSON.

    Messages in the documented order are split at their commas all at once, which is ten times quicker than a
    JSON parser. One that does not then consist of exactly the four expected pieces goes to the parser.
    """
    pieces = _split(payloads)
    if len(pieces) != len(payloads):  # some have several lines
        each = payloads.take(np.arange(len(payloads)))
        pieces = _split(Payloads([b"" if b"\n" in payload else payload for payload in each]))
    fields, length = {}, np.full(len(payloads), len(_FIELDS) - 1)
    for name, pattern in _BETWEEN_COMMAS.items():
        distinct, codes = _Coded.of(pieces[name])
        inside = distinct.str.extract(pattern)
        sizes = pl.select(pl.when(inside.is_not_null()).then(distinct.str.len_bytes()).otherwise(LONGEST))
        length += sizes.to_series().to_numpy()[codes.to_numpy()]
        fields[name] = _Coded(inside.cast(_FIELDS[name]), codes)
    odd = np.flatnonzero((length != np.asarray(payloads.sizes)) | (length > LONGEST))

    rest = {"revision": pl.Int64, "reason": pl.String}
    rows = pl.select(revision=pl.zeros(len(payloads), pl.Int64), reason=pl.lit(None, pl.String))
    if len(odd):
        parsed = pl.DataFrame(list(map(_fields, payloads.take(odd))), _FIELDS | rest, orient="row")
        for name, (distinct, codes) in fields.items():
            own = _Coded(parsed[name], pl.int_range(len(odd), dtype=pl.UInt32, eager=True))
            own = own if name == "value" else _Coded.of(parsed[name].cast(_categories()))
            fields[name] = _Coded(
                pl.concat([distinct, own.distinct]), codes.scatter(odd, own.codes + len(distinct))
            )
        place = pl.zeros(len(payloads), pl.UInt32, eager=True).scatter(odd, np.arange(1, len(odd) + 1))
        rows = pl.concat([rows.head(1), parsed.select(*rest)])[place]
    return fields, rows


def _split(payloads: Payloads) -> pl.DataFrame:
    return pl.read_csv(
        payloads.text,
        schema={name: _categories() for name in _FIELDS},
        quote_char=None,
        truncate_ragged_lines=True,
        encoding="utf8-lossy",
        ignore_errors=True,  # a piece that is not UTF-8 is null
    )


def _fields(payload: bytes) -> tuple[Any, ...]:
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
    names = distinct.select(variable=name.str.to_lowercase().replace_strict(_NAMES, default=name))
    bounds = [(*limits(name, "daily"), limits(name, "monthly")[1]) for name in names["variable"]]
    columns = dict.fromkeys(("least", "most", "most_monthly"), pl.Float64)
    return names.hstack(pl.DataFrame(bounds, columns, orient="row"))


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
    # A month's value needs the month to be over.
    # A time without a zone may be up to 14 hours ahead of UTC, and an hour is allowed for a fast clock.
    allowed = pl.duration(hours=pl.when(zoned).then(1).otherwise(15))
    reason = (
        pl.when(on_clock.is_null() | (on_clock.dt.year() < FIRST_YEAR))
        .then(pl.lit("bad time"))
        .when(time.is_null())
        .then(pl.lit("time needs its offset, as the clocks changed"))
        .when(
            pl.when(day.is_null()).then(time.dt.offset_by("1mo")).otherwise(time) - allowed
            > dt.datetime.now(dt.UTC)
        )
        .then(pl.lit("time in the future"))
    )
    times = parts.select(
        time=pl.when(on_clock.dt.year().is_between(FIRST_YEAR, 9998)).then(time),
        utc_offset=offset,
        step=step.otherwise(pl.lit("monthly")),
        untimely=reason,
    )
    return with_days(times, rules.days).with_columns(monthly=pl.col("step") == "monthly")
