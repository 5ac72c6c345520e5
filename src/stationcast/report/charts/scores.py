"""Charts of how well hindcasts did, from the tables of `verify.scores.Scores`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from stationcast.core.calendar import PERIOD_NAME, Freq
from stationcast.core.errors import InputError
from stationcast.report import style, words
from stationcast.report.style import Chart, category, colour, keyed, layer, number, tip
from stationcast.report.words import Record
from stationcast.run.findings import Findings
from stationcast.verify.scores import ALL

SEASONS = {"DJF": "Dec-Feb", "MAM": "Mar-May", "JJA": "Jun-Aug", "SON": "Sep-Nov"}
SKILL_COLUMNS = ["model", "lead", "season", "crps_skill", "crps_skill_low", "crps_skill_high", "verdict"]

_HEIGHT = 200
_FEWEST_CASES = 10  # a point of the reliability diagram made of fewer is noise
_SHARE = {"scale": {"domain": [0, 1]}, "axis": {"format": ".0%", "tickCount": 5}}
_DIAGONAL = {
    "data": {"values": [{"x": 0, "y": 0}, {"x": 1, "y": 1}]},
    **layer("line", {"color": style.GREY, "strokeWidth": 1, "strokeDash": [4, 3]}),
}


def by_lead(scores: pl.DataFrame, models: Sequence[str], freq: Freq) -> Chart:
    return by_lead_of(style.data(scores.select(SKILL_COLUMNS))["values"], models, freq)


def by_lead_of(points: Sequence[Record], models: Sequence[str], freq: Freq) -> Chart:
    """Skill at each lead, from rows with `SKILL_COLUMNS`."""
    lead = {"field": "lead", "type": "ordinal", "title": f"{PERIOD_NAME[freq]}s ahead"}
    return _skill(points, models, lead)


def by_season(scores: pl.DataFrame, models: Sequence[str]) -> Chart:
    """Skill in each season, from the scores of one lead."""
    named = scores.select(SKILL_COLUMNS).with_columns(pl.col("season").replace(SEASONS))
    return _skill(
        style.data(named)["values"], models, category("season", "season", sort=list(SEASONS.values()))
    )


def reliability(bins: pl.DataFrame, variable: str) -> Chart:
    """How often each outer tercile came, against the chance that was given to it."""
    points = (
        bins.filter(pl.col("category") != "normal")
        .group_by("category", "bin")
        .agg(pl.col("n", "chance", "hits").sum())
        .filter(pl.col("n") >= _FEWEST_CASES)
        .select(
            side=pl.col("category").replace(words.sides(variable)),
            x=pl.col("chance") / pl.col("n"),
            y=pl.col("hits") / pl.col("n"),
            cases="n",
        )
        .sort("side", "x")
    )
    sides, colours = words.sides(variable), style.tercile_colours(variable)
    ink = colour("side", {sides[key]: colours[key] for key in ("below", "above")})
    size = number("cases", legend=None, scale={"range": [10, 200]})
    layers = [
        layer("line", {"strokeWidth": 1.5}, color=ink),
        layer("circle", {"opacity": 1}, color=ink, size=size, tooltip=[number("cases", "cases")]),
    ]
    return _square(style.data(points), layers, "chance given", "how often it came")


def roc_curve(bins: pl.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    """False-alarm and hit rates of one category, as the chance that raises an alarm falls by tenths."""
    counts = bins.group_by("bin").agg(pl.col("n", "hits").sum()).sort("bin", descending=True)
    hits, alarms = (np.cumsum([0, *column]) for column in (counts["hits"], counts["n"] - counts["hits"]))
    return (alarms / alarms[-1], hits / hits[-1]) if hits[-1] and alarms[-1] else None


def roc(bins: pl.DataFrame, variable: str) -> Chart:
    """The relative operating characteristic of each outer tercile, with its area in the legend."""
    points: list[Record] = []
    inks = {}
    for key in ("below", "above"):
        if curve := roc_curve(bins.filter(category=key)):
            side = f"{words.sides(variable)[key]} {np.trapezoid(curve[1], curve[0]):.2f}"
            inks[side] = style.tercile_colours(variable)[key]
            points += [{"side": side, "x": x, "y": y} for x, y in np.round(curve, 3).T.tolist()]
    line = layer("line", {"strokeWidth": 1.5, "point": True}, color=colour("side", inks), order=number("y"))
    return _square({"values": points}, [line], "false-alarm rate", "hit rate")


def pit(counts: pl.DataFrame) -> Chart:
    """The share of observations that fell between each pair of the forecast's deciles."""
    shares = (
        counts.group_by("bin")
        .agg(pl.sum("n"))
        .select(x=pl.col("bin") / 10, end=(pl.col("bin") + 1) / 10, y=pl.col("n") / pl.sum("n"))
        .sort("x")
    )
    x = number("x", "place in the forecast's range", bin="binned", **_SHARE)
    y = number("y", "share of observations", axis={"format": ".0%", "tickCount": 4})
    key = {"observed": "#8fc1e3", "ideal": style.INK}
    layers = [
        keyed("observed", key, layer("bar", x=x, x2={"field": "end"}, y=y)),
        {"data": {"values": [{}]}, **keyed("ideal", key, layer("rule", y={"datum": 0.1}))},
    ]
    return {"data": style.data(shares), "height": _HEIGHT, "layer": layers}


def _skill(points: Sequence[Record], models: Sequence[str], x: dict[str, Any]) -> Chart:
    """Points with their 90% intervals. A hollow point is within chance of climatology."""
    inks = {model: style.COLOURS[index % len(style.COLOURS)] for index, model in enumerate(models)}
    place = {
        "x": x | {"axis": {"labelAngle": 0}, "scale": {"paddingInner": 0.35}},
        "xOffset": category("model", sort=list(models)),
        "color": colour("model", inks, **({} if len(models) > 1 else {"legend": None})),
    }
    y: dict[str, Any] = {"title": "skill over climatology (%)", "axis": {"tickCount": 5}}
    shown = {"test": "indexof(['slight', 'modest', 'good'], datum.verdict) >= 0", "value": 0}
    tips = [
        tip("model", "model"),
        number("crps_skill", "skill (%)", format=".1f"),
        tip("verdict", "verdict"),
    ]
    layers = [
        {
            "data": {"values": [{}]},
            **layer("rule", {"color": style.GREY}, y={"datum": 0, "type": "quantitative"}),
        },
        layer(
            "rule",
            {"strokeWidth": 1.5},
            y=number("crps_skill_low", **y),
            y2={"field": "crps_skill_high"},
            **place,
        ),
        layer("circle", {"size": 70, "opacity": 1}, y=number("crps_skill", **y), tooltip=tips, **place),
        layer(
            "circle",
            {"size": 26, "tooltip": None},
            y=number("crps_skill", **y),
            opacity={"condition": shown, "value": 1},
            **place | {"color": {"value": "white"}},
        ),
    ]
    return {"data": {"values": points}, "height": _HEIGHT, "layer": layers}


def _square(data: dict[str, Any], layers: list[Chart], x: str, y: str) -> Chart:
    axes = {"x": number("x", x, **_SHARE), "y": number("y", y, **_SHARE)}
    return {"data": data, "height": _HEIGHT, "encoding": axes, "layer": [_DIAGONAL, *layers]}


def skill(findings: Findings) -> Any:
    """Skill by lead over all stations together, with a panel for each variable."""
    scores = findings.outcome.scores
    if scores is None or scores.stations.is_empty():
        raise InputError("No hindcast had an observation to be scored against, so there is no skill to plot.")
    models = [spec.name for spec in findings.task.models]
    return style.stacked(
        by_lead(part, models, findings.freq) | {"title": words.name(variable)}
        for (variable,), part in scores.pooled()
        .filter(season=ALL)
        .partition_by("variable", as_dict=True)
        .items()
    )
