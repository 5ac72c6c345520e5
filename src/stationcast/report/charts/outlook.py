"""Charts of forecasts and hindcasts."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from stationcast.core.errors import InputError
from stationcast.report import series, style, words
from stationcast.report.series import Series
from stationcast.report.style import Chart, category, colour, keyed, layer, number
from stationcast.report.words import Record
from stationcast.run.findings import Findings

_FAN = {
    "observed": style.INK,
    "normal": style.GREY,
    "expected": style.BLUE,
    "60% range": "#8fc1e3",
    "90% range": "#d3e7f5",
}
_MOST_BARS = 16


def fans(findings: Findings, station: str | None = None, variable: str | None = None) -> Any:
    """A fan chart for each variable of one station: by default the first that has an outlook."""
    table = findings.outcome.table
    for column, wanted in (("variable", variable), ("station", station)):
        known = table[column].unique(maintain_order=True)
        if wanted is not None and wanted not in known:
            raise InputError(f"There is no {column} {wanted!r}. The outlook has {_some(known)}.")
        table = table if wanted is None else table.filter(pl.col(column) == wanted)
    table = table.filter(station=table["station"][table["mean"].is_not_null().arg_max() or 0])
    label = series.station_labels(findings)[table["station"][0]]
    return style.stacked(
        fan(one)
        | {
            "title": {
                "text": f"{label}: {words.name(one.variable)}",
                "subtitle": words.answer(one.rows, one.freq, one.product),
            }
        }
        for one in series.each(findings, table)
    )


def fan(one: Series) -> Chart:
    """The forecast's ranges after the recent observations, over the normal."""
    y: dict[str, Any] = {
        "title": words.units(one.variable) or words.name(one.variable),
        "scale": {"zero": False},
    }
    form = "%Y" if one.product.name == "years" else "%-d %b" if one.freq == "daily" else "%b %Y"
    time = {"field": "time", "type": "temporal", "title": None}

    def part(name: str, mark: str, field: str, look: dict[str, Any], **more: Any) -> Chart:
        return keyed(name, _FAN, layer(mark, look, y=number(field, **y), **more))

    # An area needs two times; a single target gets a bar.
    band, width = ("area", {}) if len(one.issued) > 1 else ("bar", {"width": 12})
    tips = [time | {"title": "time", "format": form}]
    dots = {"size": 26, "opacity": 1}
    layers = [
        part("90% range", band, "q95", width, y2={"field": "q05"}),
        part("60% range", band, "q80", width, y2={"field": "q20"}),
        part("normal", "line", "normal", {"strokeDash": [4, 3], "strokeWidth": 1.5}),
        part("observed", "line", "observed", {"strokeWidth": 1.5}),
        part("observed", "circle", "observed", dots, tooltip=[*tips, number("observed", "observed")]),
        part("expected", "line", "mean", {"strokeWidth": 2}),
        part("expected", "circle", "mean", dots, tooltip=[*tips, number("mean", "expected", format=".4~r")]),
    ]
    if one.rows[0].get("threshold") is not None:
        layers.append(_level(one.rows[0]["threshold"], style.RED))
    axis = {"format": form, "tickCount": {"expr": "ceil(width / 75)"}, "grid": False}
    x = time | {"axis": axis, "scale": {"padding": 10}}
    return {
        "data": {"values": one.points},
        "height": 240,
        "layer": [
            each if "data" in each else each | {"encoding": each["encoding"] | {"x": x}} for each in layers
        ],
    }


def terciles(one: Series) -> Chart:
    """A bar for each target, split by the chances of its three categories."""
    sides, colours = words.sides(one.variable), style.tercile_colours(one.variable)
    bars = []
    for row in one.issued:
        if row["dry"] or row["p_below"] is None:
            reason = "too dry for terciles" if row["dry"] else "no normal"
            bars.append(
                {"when": one.when(row), "side": reason, "from": 0, "to": 1, "text": reason, "ink": style.GREY}
            )
            continue
        start = 0.0
        for key, side in sides.items():
            share = row[f"p_{key}"]
            text = words.chance(share) if share >= 0.12 else ""
            ink = style.INK if key == "normal" else "white"
            ends = {"from": round(start, 3), "to": round(start := start + share, 3)}
            bars.append({"when": one.when(row), "side": side, **ends, "text": text, "ink": ink})
    chance, when = "xy" if len(one.issued) <= _MOST_BARS else "yx"
    axis = {"values": [0, 1 / 3, 2 / 3, 1], "format": ".0%", "grid": False}
    fill = colour("side", {side: colours[key] for key, side in sides.items()})
    fill["condition"] = {"test": "datum.ink == '" + style.GREY + "'", "value": "#f5f7f9"}
    span = {chance: number("from", scale={"domain": [0, 1]}, axis=axis), f"{chance}2": {"field": "to"}}
    layers = [layer("bar", color=fill, **span)]
    if chance == "x":
        inks = {"field": "ink", "type": "nominal", "scale": None}
        layers.append(layer("text", {"fontSize": 12}, x=number("middle"), text={"field": "text"}, color=inks))
    return {
        "data": {"values": bars},
        "transform": [{"calculate": "(datum.from + datum.to) / 2", "as": "middle"}],
        "height": min(40 * len(one.issued), max(240, 20 * len(one.issued))) if chance == "x" else 240,
        "encoding": {
            when: category("when", axis={"ticks": False, "domain": False, "labelAngle": 0, "labelPadding": 6})
        },
        "layer": layers,
        "resolve": {"scale": {"color": "independent"}},
    }


def hindcasts(points: Sequence[Record], variable: str) -> Chart:
    """Hindcasts and what happened, as differences from normal: the yearly cycle would flatter any model."""
    y: dict[str, Any] = {"title": f"{words.units(variable)} from normal".strip()}
    x = {"field": "time", "type": "temporal", "title": None, "axis": {"grid": False, "tickCount": 6}}
    key = {"observed": style.INK, "expected": style.BLUE, "80% range": _FAN["90% range"]}
    layers = [
        keyed("80% range", key, layer("area", x=x, y=number("q90", **y), y2={"field": "q10"})),
        keyed("expected", key, layer("line", {"strokeWidth": 1.5}, x=x, y=number("mean", **y))),
        keyed("observed", key, layer("circle", {"size": 18, "opacity": 1}, x=x, y=number("observed", **y))),
    ]
    return {"data": {"values": points}, "height": 220, "layer": layers}


def _level(value: float, ink: str) -> Chart:
    label = {"align": "left", "baseline": "bottom", "dx": 4, "dy": -3, "color": ink, "fontSize": 12}
    return {
        "data": {"values": [{"level": value, "text": f"threshold {value:g}"}]},
        "layer": [
            layer("rule", {"color": ink}, y={"field": "level", "type": "quantitative"}),
            layer(
                "text",
                label,
                x={"value": 0},
                y={"field": "level", "type": "quantitative"},
                text={"field": "text"},
            ),
        ],
    }


def _some(names: pl.Series) -> str:
    return ", ".join(names[:10]) + " and more" * (len(names) > 10)
