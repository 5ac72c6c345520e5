"""Plain words for variables, periods and skill, shared by the terminal and the pages."""

import datetime as dt

from stationcast.core.calendar import Freq
from stationcast.core.variables import describe
from stationcast.run.products import Product

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def title(variable: str) -> str:
    """'Mean temperature (°C)'."""
    if variable in ("spi3", "spi6"):
        return f"Drought index SPI-{variable[-1]}"
    found = describe(variable)
    return f"{found.title} ({found.units.replace('deg', '°')})" if found.units else found.title


def period(time: dt.date, freq: Freq, product: Product) -> str:
    """'Mar 2027', 'Mar-May 2027', '2027' or '3 Mar 2027'."""
    month = _MONTHS[time.month - 1]
    if product.name == "years":
        return str(time.year)
    if product.name == "seasons":
        years = f"{time.year}/{(time.year + 1) % 100:02}" if time.month > 10 else time.year
        return f"{month}-{_MONTHS[(time.month + 1) % 12]} {years}"
    return f"{time.day} {month} {time.year}" if freq == "daily" else f"{month} {time.year}"


def skill(percent: float | None, verdict: str) -> str:
    """'modest (9%)', 'none shown' or 'not verified'."""
    if verdict == "none":
        return "none shown"
    return verdict if percent is None or verdict == "not verified" else f"{verdict} ({percent:.0f}%)"
