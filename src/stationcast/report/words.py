"""Plain words for variables, periods, outlooks and skill, shared by the terminal and the pages."""

import datetime as dt
from collections.abc import Mapping, Sequence
from math import floor, log10
from typing import Any, TypeAlias

from stationcast.core.calendar import PERIOD_NAME, Freq
from stationcast.core.variables import describe
from stationcast.run.products import PRODUCTS, Product
from stationcast.verify.scores import NOT_VERIFIED

Record: TypeAlias = Mapping[str, Any]
"""One row of a forecast or score table."""

CATEGORIES = ("below", "normal", "above")
LEANS, LIKELY = 0.4, 0.5
"""The chances from which an outlook leans to a category, and from which that is called likely."""

# Not the calendar module's names, which follow the locale of the process.
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


_PRODUCTS = {"seasons": "Three-month seasons", "years": "Calendar years"}


def _is_spi(variable: str) -> bool:
    return variable in PRODUCTS and PRODUCTS[variable].is_spi


def name(variable: str) -> str:
    """'Mean temperature'."""
    return f"Drought index SPI-{variable[-1]}" if _is_spi(variable) else describe(variable).title


def units(variable: str) -> str:
    """'°C', or nothing."""
    return describe(variable).units.replace("deg", "°")


def title(variable: str) -> str:
    """'Mean temperature (°C)'."""
    return with_units(name(variable), variable)


def sides(variable: str) -> dict[str, str]:
    """The word for each of `CATEGORIES`: 'colder', 'near normal' and 'warmer'."""
    low, high = describe("precip" if _is_spi(variable) else variable).words
    return dict(zip(CATEGORIES, (low, "near normal", high), strict=True))


def period(time: dt.date, freq: Freq, product: Product = PRODUCTS["periods"], *, full: bool = False) -> str:
    """'Mar 2027', 'Mar-May 2027', '2027' or '3 Mar 2027'. `full` spells the months out."""
    month, third = (_MONTHS[(time.month + shift) % 12][: None if full else 3] for shift in (-1, 1))
    if product.name == "years":
        return str(time.year)
    if product.name == "seasons":
        years = f"{time.year}/{(time.year + 1) % 100:02}" if time.month > 10 else time.year
        return f"{month}{' to ' if full else '-'}{third} {years}"
    return f"{time.day} {month} {time.year}" if freq == "daily" else f"{month} {time.year}"


def skill(percent: float | None, verdict: str) -> str:
    """'modest (9%)', 'none shown' or 'not verified'."""
    if verdict == "none":
        return "none shown"
    return verdict if percent is None or verdict == NOT_VERIFIED else f"{verdict} ({percent:.0f}%)"


def trust(verdict: str, product: Product, where: str = "here") -> str:
    """'the method has modest skill here'."""
    if verdict == "none" and product.ahead < product.span - 1:
        return f"the method has shown no skill {where} beyond climatology and any months already observed"
    if verdict == "none":
        return f"the method has shown no skill {where}, so this is no better a guide than climatology"
    if verdict == NOT_VERIFIED:
        return f"the method has not been verified {where}"
    return f"the method has {verdict} skill {where}"


def chance(share: float | None) -> str:
    """'58%'. A few dozen members cannot show certainty, so it stops at '<1%' and '>99%'."""
    if share is None:
        return "–"
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def count(number: int, noun: str) -> str:
    """'1 station' or '1,200 stations'."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(items: Sequence[object]) -> str:
    """'a, b and c'."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def number_format(spread: float | None) -> str:
    """A format with as many decimals as give two figures of `spread`, the width of a forecast's range."""
    return f"z.{min(max(1 - floor(log10(spread)), 0), 6) if spread and spread > 1e-9 else 1}f"


def lean(row: Record) -> str | None:
    """The likeliest of `CATEGORIES`, if the row has terciles and clearly favours one."""
    if row["dry"] or row["p_below"] is None:
        return None
    likeliest = max(CATEGORIES, key=lambda category: row[f"p_{category}"])
    return likeliest if round(row[f"p_{likeliest}"], 2) >= LEANS else None


def answer(rows: Sequence[Record], freq: Freq, product: Product) -> str:
    """One series' outlook in a sentence, for its first lead with a forecast."""
    row = next((row for row in rows if row["mean"] is not None), None)
    if row is None:
        return f"No outlook ({rows[0]['status']})."
    when = period(row["time"], freq, product, full=True)
    if product.is_spi:
        claim = (
            f"The chance of SPI-{product.span} under {row['threshold']:g} for the {product.span} months "
            f"to {when} is {chance(row['p_under'])}{', but they are normally almost dry' * row['dry']}"
        )
        return f"{claim}; {trust(row['verdict'], product)}."
    sentence = f"{when} {_claim(row)}; {trust(row['verdict'], product)}."
    if row.get("threshold") is not None:
        limit = f"{row['threshold']:g} {units(row['variable'])}".strip()
        sentence += f" The chance of more than {limit} is {chance(row['p_over'])}."
    return sentence


def _claim(row: Record) -> str:
    category = lean(row)
    if category:
        side = sides(row["variable"])[category] + " than normal" * (category != "normal")
        share = row[f"p_{category}"]
        return f"{'is likely to be' if round(share, 2) >= LIKELY else 'leans'} {side} ({chance(share)})"
    form = number_format(row["q90"] - row["q10"])
    low, high = format(row["q10"], form), format(row["q90"], form)
    expected = f"{f'about {low}' if low == high else f'{low} to {high}'} {units(row['variable'])}".strip()
    if row["dry"]:
        return f"is normally too dry for terciles: expect {expected}"
    if row["p_below"] is None:
        return f"has no normal to be set against: expect {expected}"
    return f"has no clear lean either way: expect {expected}"


def subject(labels: Mapping[str, str]) -> str:
    """The one station's label, or '40 stations'."""
    return next(iter(labels.values())) if len(labels) == 1 else count(len(labels), "station")


def step(product: Product, freq: Freq) -> str:
    """What is forecast: 'Months', 'Three-month seasons' and so on."""
    return "Drought index" if product.is_spi else _PRODUCTS.get(product.name, f"{PERIOD_NAME[freq].title()}s")


def with_units(text: str, variable: str) -> str:
    """'Anomaly (°C)'."""
    return f"{text} ({units(variable)})" if units(variable) else text
