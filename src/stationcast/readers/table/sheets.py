"""Finds the table in a text file or worksheet: its separator, its header and its rows."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

import polars as pl

from stationcast.core.errors import InputError, NoTableError
from stationcast.readers import headings, units
from stationcast.readers.table import dates, numbers

MAX_COLUMNS = 20_000
HEAD_LINES = 300
HEAD_BYTES = 2_000_000
_SPACES = " "
_TIMED = ("time", "clock", "year", "month")


@dataclass(frozen=True, eq=False)
class Sheet:
    """`columns[i]` holds the cells under `header[i]`, and `lines` their line numbers.

    `title` is the text above the header, and `groups` the row just above it. `excess` holds what lies to
    the right of the last heading in a text file.
    """

    header: list[str]
    columns: list[pl.Series]
    lines: pl.Series
    title: str = ""
    groups: tuple[str, ...] = ()
    excess: pl.Series | None = None
    exact: bool = False
    """Whether a program wrote the cells, so that labels are to be taken as they are."""

    def find(self, *names: str) -> int | None:
        """The column with the first of these headings that is there, whatever its case and punctuation."""
        return next((self._places[key] for key in map(headings.key, names) if key in self._places), None)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {headings.key(heading): index for index, heading in reversed(list(enumerate(self.header)))}

    def get(self, *names: str) -> pl.Series | None:
        index = self.find(*names)
        return None if index is None else self.columns[index]

    def filter(self, keep: pl.Series) -> "Sheet":
        excess = None if self.excess is None else self.excess.filter(keep)
        columns = [column.filter(keep) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines.filter(keep), excess=excess)


def from_frame(frame: pl.DataFrame) -> Sheet:
    _check_width(frame.width)
    columns = [c.cast(pl.String) if isinstance(c.dtype, pl.Categorical | pl.Enum) else c for c in frame]
    return Sheet(frame.columns, columns, numbered(1, frame.height), exact=True)


def from_text(text: bytes) -> Sheet:
    """From UTF-8 whose fields are parted by commas, semicolons, tabs, bars or spaces."""
    lines = _head(text)
    top, mark = _separated(lines)
    if mark == _SPACES:
        _check_aligned(text, top)
        text, mark = tabbed(text), "\t"
    return _sheet(top, lines, delimited(text, mark, len(top.header) + 1, top.first))


def from_large(start: bytes, path: Path) -> Sheet | None:
    """A tidy file that begins with `start`, in half the time: Polars maps it and parses it in one pass.

    None if it has no ISO dates and plain decimals to parse, or if any cell of theirs is something else.
    """
    lines = _head(start)
    if len(lines) < HEAD_LINES or any("\r" in line for line in lines):
        return None
    top, mark = _separated(lines)
    types: list[Any] = [pl.String] * (len(top.header) + 1)
    for index, (heading, *cells) in enumerate(
        zip(top.header, *_split(lines[top.first :], mark), strict=False)
    ):
        if cells and all(re.fullmatch(r"\d{4}-\d\d-\d\d", cell) for cell in cells):
            types[index] = pl.Date
        elif headings.role(heading) == "value" or headings.variable(heading):
            pointed = any(re.fullmatch(r"-?\d+\.(\d\d?|\d{4,})", cell) for cell in cells)
            types[index] = pl.Float64 if pointed else pl.String
    if mark == _SPACES or pl.Float64 not in types or len(types) > 100:
        return None
    try:
        return _sheet(top, lines, _parse(path, mark, types, top.first))
    except pl.exceptions.PolarsError:
        return None


def from_cells(cells: pl.DataFrame) -> Sheet:
    """From a worksheet's cells, as text."""
    rows = [[(cell or "").strip() for cell in row] for row in cells.head(HEAD_LINES).rows()]
    top = _locate(rows)
    if not top:
        raise _no_table([" ".join(row) for row in rows])
    body = cells.slice(top.first)
    title = "\n".join(" ".join(filter(None, row)) for row in rows[: top.row])
    return Sheet(top.header, body.get_columns(), numbered(top.first + 1, body.height), title, top.groups)


def tabbed(text: bytes) -> bytes:
    """Fields that runs of spaces part, parted by one tab."""
    return b"\n".join(b"\t".join(line.split()) for line in text.split(b"\n"))


def delimited(text: bytes, separator: str, width: int, skip: int = 0) -> list[pl.Series]:
    """Exactly `width` columns of text, with a row for every line after the first `skip`."""
    _check_width(width - 1)
    if width > 100 and width * text.count(b"\n") > 20 * len(text):
        raise InputError(f"the header has {width:,} columns, but nearly all rows are much shorter.")
    try:
        return _parse(text, separator, [pl.String] * width, skip)
    except pl.exceptions.PolarsError as error:
        odd = (n for n, line in enumerate(text.split(b"\n"), 1) if n > skip and line.count(b'"') % 2)
        line = next(odd, None)
        cause = f"line {line} has a quote mark that is not closed" if line else str(error).split("\n")[0]
        raise InputError(f"{cause}. Correct it, or save the table again as CSV.") from None


def _parse(source: bytes | Path, separator: str, types: list[Any], skip: int) -> list[pl.Series]:
    return pl.read_csv(
        source,
        has_header=False,
        separator=separator,
        skip_lines=skip,
        schema={f"column_{index}": dtype for index, dtype in enumerate(types)},
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    ).get_columns()


def _head(text: bytes) -> list[str]:
    lines = text[:HEAD_BYTES].split(b"\n", HEAD_LINES)[:HEAD_LINES]
    return [line.decode(errors="replace").removesuffix("\r") for line in lines]


def _separated(lines: list[str]) -> tuple["_Top", str]:
    """The header under the separator that gives the best one. Spaces are the last resort."""
    marks = [mark for mark in ",;\t|" if any(mark in line for line in lines)]
    found = [(top, mark) for mark in marks if (top := _locate(list(_split(lines, mark))))]
    if not any(top.rank[0] for top, _ in found):
        spaced = _locate(list(_split(lines, _SPACES)))
        found += [(spaced, _SPACES)] if spaced and (spaced.rank[0] or not found) else []
    if not found:
        raise _no_table(lines)
    return max(found, key=lambda one: one[0].rank)


def _sheet(top: "_Top", lines: list[str], columns: list[pl.Series]) -> Sheet:
    *cells, excess = columns
    title = "\n".join(lines[: top.row])
    return Sheet(top.header, cells, numbered(top.first + 1, len(excess)), title, top.groups, excess)


def _check_aligned(text: bytes, top: "_Top") -> None:
    """Among spaces, a blank cell would move the later ones into the wrong columns."""
    full = b""
    for number, line in enumerate(text.split(b"\n")[top.first :], top.first + 1):
        fields = line.split()
        if len(fields) >= len(top.header):
            full = line
        elif full and len(fields) > 1 and fields[0][:1].isdigit():
            due = list(re.finditer(rb"\S+", full))[len(fields) - 1].end()
            if len(line.rstrip()) - len(fields[-1]) > due:
                raise InputError(f"line {number} has a blank among its values. Write NA in its place.")


def _check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{width:,} columns pass the limit of {MAX_COLUMNS:,}. Use the long layout.")


def numbered(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)


def _no_table(lines: list[str]) -> NoTableError:
    filled = [line.strip() for line in lines if line.strip()]
    if not filled:
        return NoTableError("it is empty.")
    return NoTableError(
        f"found no rows with a date and a value; it begins {filled[0][:60]!r}. "
        "Give a table with a header, a date (or a year and a month) and a column of numbers."
    )


def _split(lines: list[str], mark: str) -> Iterator[list[str]]:
    for line in lines:
        if mark == _SPACES:
            cells = line.split()
        elif '"' in line and len(line) < csv.field_size_limit():
            cells = next(csv.reader([line.replace("\r", " ")], delimiter=mark, skipinitialspace=True))
        else:
            cells = line.split(mark)
        _check_width(len(cells))
        yield [cell.strip() for cell in cells]


@dataclass(frozen=True)
class _Top:
    """The header, the row that holds it and the first row of data."""

    header: list[str]
    row: int
    first: int
    rank: tuple[int, ...]
    groups: tuple[str, ...] = ()


def _locate(rows: list[list[str]]) -> _Top | None:
    """The row above the data with the most headings that we know. A table may also have no header."""
    best, run, start = None, 0, 0
    for index, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        if len(filled) < 2:
            continue
        if _is_header(filled):
            run = 0
            below = [n for n in range(index + 1, min(index + 30, len(rows))) if any(rows[n])]
            if any(_is_data(rows[n]) for n in below[:4]) or (
                _rank(filled)[0] and any(_is_data(rows[n]) for n in below)
            ):
                top = _top(rows, index, below[0])
                best = top if not best or top.rank > best.rank else best
        elif any(map(dates.looks_dated, filled[:50])):
            start, run = start if run else index, run + 1
            if run == 5 and (not best or best.rank[0] or start - best.first < 4):
                break
    if best or not run or not _is_data(rows[start]):
        return best
    return _Top([""] * len(rows[start]), start, start, (0, 0, 0, 0))


def _is_data(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and any(map(numbers.looks_numeric, row[:50]))


def _is_header(cells: list[str]) -> bool:
    """Words, or words with numbers that are station ids, or a run of days, years or dates."""
    sample = cells[:60]
    figures = [cell for cell in sample if numbers.looks_numeric(cell) or dates.looks_dated(cell)]
    if not figures:
        return True
    words = [cell for cell in sample if cell not in figures]
    if len(set(figures)) < len(figures) or any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", one) for one in figures):
        return False
    if len(figures) > 2 and all(map(dates.looks_dated, figures)):
        return True
    years = all(len(cell) == 4 for cell in figures)
    timed = any(headings.role(cell) in _TIMED for cell in words)
    return timed and (years or not any(map(dates.looks_dated, figures)))


def _rank(cells: list[str]) -> tuple[int, ...]:
    sample = [cell for cell in cells if cell][:60]
    roles = [headings.role(cell) for cell in sample]
    months = sum(headings.month(cell) is not None for cell in sample)
    timed = months > 5 or any(role in _TIMED for role in roles) or sum(map(dates.looks_dated, sample)) > 2
    known = sum(bool(role or headings.variable(cell)) for role, cell in zip(roles, sample, strict=True))
    return timed, known + months, len(sample)


def _top(rows: list[list[str]], index: int, below: int) -> _Top:
    header, first = list(rows[index]), index + 1
    header[0] = header[0].lstrip("# ")
    groups = rows[index - 1] if index and len(rows[index - 1]) == len(header) else []
    under = rows[below]
    if len(under) == len(header) and not _is_data(under) and not any(map(dates.looks_dated, under[:50])):
        if any(units.is_unit(cell.strip("()[]")) for cell in under[:60] if cell):
            header = [
                _with_unit(name, unit.strip("()[]- ")) for name, unit in zip(header, under, strict=True)
            ]
            first = below + 1
        elif any(headings.variable(cell) or headings.month(cell) for cell in under[:60]):
            groups, header, first = header, list(under), below + 1
    spread = _spread(groups)
    for column, (group, heading) in enumerate(zip_longest(spread, header, fillvalue="")):
        if (not heading and group and headings.role(groups[column]) in headings.ROLES) or (
            group and not heading and groups[column] and first > index + 1
        ):
            header[column] = group
        elif headings.variable(group) and (joined := headings.variable(f"{heading} {group}")):
            header[column] = f"{joined.variable} ({joined.unit})" if joined.unit else joined.variable
    fits = len(under) == len(header)
    return _Top(header, index, first, (*_rank(header), fits), tuple(spread))


def _with_unit(heading: str, unit: str) -> str:
    """A heading with what a row of units says of it."""
    said = headings.variable(heading)
    fits = not said.unit if said else units.is_unit(unit) and headings.role(heading) in (None, "value")
    return f"{heading} ({unit})" if unit and fits and not headings.bracketed(heading) else heading


def _spread(groups: list[str]) -> list[str]:
    """A merged cell's text over all of its columns."""
    spread: list[str] = []
    for group in groups:
        spread.append(group or (spread[-1] if spread else ""))
    return spread
