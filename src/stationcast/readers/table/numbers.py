"""Cells as numbers, however they were typed."""

import re
import unicodedata
from collections import Counter

import numpy as np
import polars as pl

from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.readers import headings, units
from stationcast.readers.labels import encode
from stationcast.readers.options import Options, listed

_MISSING = re.compile(
    r"[-–—.?*/x ]*|n[/.]?a\.?|n[/.]?d\.?|s/d|nan|nat|null|none|missing|m|no ?data|k\.a\.|<na>|缺测|#.*"
)
_TRACE = re.compile(r"t|tr\.?|trace|tra[cz]as?|ip|spuren|nil|微量|< ?0[.,][01]\d*")
_NUMBER = re.compile(r"([-+]?) ?(\d[\d.,' ]*|[.,]\d+)(e[-+]?\d+)?(-?) ?(.*?)[*#]*", re.ASCII)
_GROUPED = r"[1-9]\d{0,2}(%s\d{3})+"


def looks_numeric(text: str) -> bool:
    found = _NUMBER.fullmatch(_plain(text))
    return bool(found and (not found[5] or units.is_unit(found[5])))


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(_plain(text)))


def mostly_numeric(cells: pl.Series, options: Options) -> bool:
    """Whether a column holds numbers rather than text. An empty column does."""
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric() or cells.dtype == pl.Null
    filled = cells.drop_nulls()
    sample = filled.gather_every(max(len(filled) // 200, 1))
    if 2 * sample.str.contains(r"^\s*-?(0|[1-9]\d*)([.,]\d+)?\s*$").sum() > len(sample):
        return True
    codes = listed(options.missing, None)
    counts = Counter(sample.str.strip_chars())
    texts = {text: count for text, count in counts.items() if not is_missing(text) and text not in codes}
    # A leading zero marks an id.
    amounts = [count for text, count in texts.items() if looks_numeric(text) and not re.match(r"0\d+$", text)]
    return 2 * sum(amounts) > sum(texts.values()) or not texts


def parse(cells: pl.Series, lines: pl.Series, heading: str, options: Options) -> tuple[np.ndarray, str]:
    """The values, NaN where missing and 0 for a trace, and the unit if it is typed beside them."""
    codes = listed(options.missing, None)
    if not (cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Null)):
        raise InputError(f"column {heading!r} holds {cells.dtype}, not numbers.")
    values, unit = doubles(cells), ""
    failed = values.null_count() > cells.null_count()
    if failed:
        values = cells.str.strip_chars().cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and (failed or options.decimal == "comma"):
        odd = cells.filter(values.is_null()).drop_nulls().unique()
        if options.decimal == "comma" or not all(is_missing(text) for text in odd):
            values, unit = _typed(cells, lines, heading, options)
    numbers = values.to_numpy()
    if numeric := [float(code) for code in codes if re.fullmatch(r"-?\d+(\.\d*)?", code)]:
        numbers = np.where(np.isin(numbers, numeric), np.nan, numbers)
    return numbers, unit


def doubles(cells: pl.Series) -> pl.Series:
    """As 64-bit numbers, or null. By way of text, a 32-bit 6.7 stays 6.7."""
    return (cells.cast(pl.String) if cells.dtype == pl.Float32 else cells).cast(pl.Float64, strict=False)


def _plain(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text[:100].replace("º", "°")).casefold().strip()
    return re.sub(r"^\((\d[\d.,]*)\)$", r"-\1", re.sub("[−–](?=[0-9.,])", "-", plain))


def _typed(cells: pl.Series, lines: pl.Series, heading: str, options: Options) -> tuple[pl.Series, str]:
    texts, places = encode(cells.fill_null(""))
    codes = {_plain(code) for code in listed(options.missing, None)}
    known = headings.variable(heading)
    amounts = not known or known.variable in ("precip", "sunshine")

    def refuse(index: int, what: str) -> str:
        return f"line {lines[int((places == index).argmax())]}: {texts[index]!r} under {heading!r} {what}"

    values, parts = np.full(len(texts), np.nan), {}
    for index, text in enumerate(map(_plain, texts)):
        found = _NUMBER.fullmatch(text)
        if text in codes or _MISSING.fullmatch(text):
            continue
        if amounts and _TRACE.fullmatch(text):
            values[index] = 0
        elif text.lstrip("+-") in ("inf", "infinity"):
            values[index] = np.inf
        elif found and (not found[5] or units.is_unit(found[5])):
            parts[index] = found
        else:
            remedy = f"Correct it, or pass --missing {texts[index].strip()[:40]!r} if it means no value."
            raise InputError(refuse(index, f"is not a number. {remedy}"))

    digits = {index: re.sub("[ ']", "", found[2]) for index, found in parts.items()}
    decimal = options.decimal or _decimal_mark(list(digits.values()))
    if not decimal:
        index = next(index for index, text in digits.items() if "," in text)
        message = refuse(index, "may have a decimal or a thousands comma. Pass --decimal comma or point.")
        raise AmbiguousInputError(message, "decimal", ("point", "comma"))
    mark, other = (",", r"\.") if decimal == "comma" else (r"\.", ",")
    for index, text in digits.items():
        grouped = re.fullmatch(_GROUPED % other + rf"({mark}\d*)?", text)
        sign = "-" if "-" in (parts[index][1], parts[index][4]) else ""
        plain = (re.sub(other, "", text) if grouped else text).replace(",", ".")
        spaced = " " in parts[index][2].strip() and not re.match(_GROUPED % " " + r"(?!\d)", parts[index][2])
        if plain.count(".") > 1 or spaced:
            raise InputError(refuse(index, "is not a number. Correct it."))
        values[index] = float(sign + plain + (parts[index][3] or ""))
    beside = sorted({found[5].strip("° ") for found in parts.values() if found[5]})
    if len(beside) > 1:
        raise InputError(f"column {heading!r} mixes the units {' and '.join(beside)}. Use one.")
    return pl.Series(values[places]), "".join(beside)


def _decimal_mark(numbers: list[str]) -> str | None:
    commas = [text for text in numbers if "," in text]
    if any(not re.fullmatch(_GROUPED % "," + r"(\.\d*)?", text) for text in commas):
        return "comma"
    if not commas or any("." in text for text in numbers) or any(text.count(",") > 1 for text in commas):
        return "point"
    return None
