"""How every chart looks, and how it is saved.

A chart is a Vega-Lite definition: a plain dict, which costs no import, or an Altair chart.
"""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from operator import call
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl
import polars.selectors as cs

from stationcast.core.files import atomic
from stationcast.core.parallel import pmap
from stationcast.report import words

Chart: TypeAlias = dict[str, Any]

# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY, PALE = "#1f2933", "#6b7785", "#d5dae0"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, "#8c6d31", "#332288", "#999933")
"""For categories. Charts take them in this order unless they name their own."""

WIDTH, HEIGHT = 640, 260

_LABELS = {"labelColor": "#52606d", "labelFontSize": 12, "titleColor": "#52606d", "titleFontSize": 12}
THEME: dict[str, Any] = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "white",
    "view": {"stroke": None, "continuousWidth": WIDTH, "continuousHeight": HEIGHT},
    "title": {"anchor": "start", "fontSize": 14, "color": INK, "subtitleColor": GREY, "offset": 10},
    "axis": {
        **_LABELS,
        "titleFontWeight": "normal",
        "gridColor": "#eef0f3",
        "domainColor": PALE,
        "tickColor": PALE,
        "labelOverlap": True,
        "labelSeparation": 6,
    },
    "legend": {**_LABELS, "titleFontWeight": "normal", "orient": "top", "offset": 8},
    "header": {**_LABELS, "labelColor": INK},
    "mark": {"color": BLUE},
    "range": {
        "category": list(COLOURS),
        "ramp": {"scheme": "viridis"},
        "heatmap": {"scheme": "viridis"},
        "diverging": {"scheme": "blueorange"},
    },
}


def data(table: pl.DataFrame) -> dict[str, Any]:
    """A table as a chart's `data`, with six significant figures and NaN as null.

    Dates get a time of day. A browser takes a bare date for UTC, and shows the day before in the Americas.
    """
    plain = table.with_columns(
        cs.float().cast(pl.Float64).fill_nan(None).round_sig_figs(6),
        (cs.date() | cs.datetime()).cast(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S"),
    )
    return {"values": plain.to_dicts()}


def number(field: str, title: str | None = None, **more: Any) -> dict[str, Any]:
    """An encoding of a column of numbers."""
    return {"field": field, "type": "quantitative", "title": title, **more}


def category(field: str, title: str | None = None, **more: Any) -> dict[str, Any]:
    """An encoding of a column of names, in the order of the data."""
    return {"field": field, "type": "nominal", "title": title, "sort": None, **more}


def colour(field: str, colours: Mapping[str, str], **more: Any) -> dict[str, Any]:
    """An encoding that gives each name its own colour."""
    return category(field, scale={"domain": list(colours), "range": list(colours.values())}, **more)


def layer(mark: str, look: Mapping[str, Any] | None = None, **encoding: Any) -> Chart:
    return {"mark": {"type": mark, **(look or {})}, "encoding": encoding}


def tip(field: str, title: str) -> dict[str, Any]:
    """One line of text in a tooltip."""
    return {"field": field, "type": "nominal", "title": title}


def keyed(name: str, colours: Mapping[str, str], part: Chart, **legend: Any) -> Chart:
    """A layer in the colour of `name`, under which the legend lists it."""
    legend = {"symbolType": "square", "symbolStrokeWidth": 0, "symbolOpacity": 1} | legend
    encoding = part["encoding"] | {"color": colour("key", colours, legend=legend)}
    return part | {"transform": [{"calculate": json.dumps(name), "as": "key"}], "encoding": encoding}


def tercile_colours(variable: str) -> dict[str, str]:
    """By category. Dry is brown and wet is green, as on weather services' maps; else blue to red."""
    wet = words.sides(variable)["above"] in ("wetter", "more humid")
    return dict(
        zip(words.CATEGORIES, ("#a6611a", PALE, "#018571") if wet else (BLUE, PALE, RED), strict=True)
    )


def definition(chart: Any) -> Chart:
    """The Vega-Lite dict of either kind of chart, without a theme."""
    if isinstance(chart, dict):
        return chart
    import altair as alt

    with alt.data_transformers.disable_max_rows(), alt.theme.enable("none"):
        return chart.to_dict(validate=False)


def themed(chart: Any) -> Chart:
    """The definition with the theme, under any settings of its own."""
    own = definition(chart)
    return own | {"config": THEME | own.get("config", {})}


def altair(chart: Chart) -> Any:
    """A themed Altair chart, for a notebook."""
    import altair as alt

    return alt.Chart.from_dict(themed(chart))


def stacked(charts: Iterable[Chart]) -> Any:
    """Charts of the usual width, one above the other, as one Altair chart."""
    panels = [chart | {"width": WIDTH} for chart in charts]
    if len(panels) == 1:
        return altair(panels[0])
    return altair({"vconcat": panels, "spacing": 30, "resolve": {"scale": {"color": "independent"}}})


def save(chart: Any, stem: str | Path) -> None:
    """Write `stem`.svg and, at twice the size, `stem`.png."""
    import vl_convert

    drawing = vl_convert.vegalite_to_svg(themed(chart))
    with atomic(f"{stem}.svg") as vector, atomic(f"{stem}.png") as picture:
        vector.write_text(drawing, encoding="utf-8")
        picture.write_bytes(vl_convert.svg_to_png(drawing, scale=2))


def save_all(charts: Mapping[str, Chart], folder: Path) -> None:
    """`save` each under its name. The renderer holds the GIL, so only processes can share its work."""
    list(pmap(call, [partial(save, chart, folder / name) for name, chart in charts.items()]))
