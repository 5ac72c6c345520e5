"""How a report of many stations begins: a map where positions are known, and a table of every series."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from stationcast.report import style, words
from stationcast.report.charts import maps
from stationcast.report.pages import Block, Cell, Choice, Figure, Table
from stationcast.report.trust import in_order, percent
from stationcast.report.words import Record
from stationcast.run.findings import Findings
from stationcast.verify.scores import NOT_VERIFIED

NO_OUTLOOK, _NO_LEAN, _TOO_DRY = "no outlook", "no clear lean", "too dry for terciles"
_VERDICTS = {
    "good": "#08306b",
    "modest": "#3787c0",
    "slight": "#abd0e6",
    "none shown": "white",
    NOT_VERIFIED: style.GREY,
}


def kind(row: Record) -> str:
    """What a forecast comes to in a word or three, such as 'warmer' or 'no clear lean'."""
    if row["mean"] is None:
        return NO_OUTLOOK
    category = words.lean(row)
    return words.sides(row["variable"])[category] if category else _TOO_DRY if row["dry"] else _NO_LEAN


def kind_colours(variable: str) -> dict[str, str]:
    inks = style.tercile_colours(variable) | {"normal": "#aab3bd"}
    sides = {side: inks[key] for key, side in words.sides(variable).items()}
    return sides | {_NO_LEAN: "white", _TOO_DRY: "#f0e442", NO_OUTLOOK: "transparent"}


def outlook(findings: Findings, first: pl.DataFrame, labels: Mapping[str, str]) -> list[Block]:
    """From the `first` row of each series. Those without an outlook come last."""
    spreads = first.group_by("variable").agg((pl.col("q90") - pl.col("q10")).median())
    forms = {variable: words.number_format(spread) for variable, spread in spreads.rows()}
    colours = {variable: kind_colours(variable) for variable in forms}
    records = first.sort(pl.col("mean").is_null(), maintain_order=True).to_dicts()
    rows = []
    for row in records:
        variable, form, shown = row["variable"], forms[row["variable"]], kind(row)
        cells = _named(row, labels) | {
            "Outlook": Cell(shown, colour=colours[variable][shown])
            if shown != NO_OUTLOOK
            else row["status"].partition(":")[0]
        }
        cells |= {
            name.title(): chance(None if row["dry"] else row[f"p_{name}"]) for name in ("below", "above")
        }
        cells |= {
            name: amount(row[column], form) for name, column in (("Expected", "mean"), ("Normal", "normal"))
        }
        if "threshold" in row:
            side = "under" if findings.task.product.is_spi else "over"
            cells[f"{side.title()} threshold"] = chance(row[f"p_{side}"])
        rows.append(cells | {"Skill": skill(row) if shown != NO_OUTLOOK else None})
    when = words.period(first["time"][0], findings.freq, findings.task.product, full=True)
    caption = f"{when}. Below and Above are the chances of the outer terciles. Click a heading to sort."
    dots = first.select("station", "variable").sort(first["mean"].is_null(), maintain_order=True)
    dots = dots.with_columns(kind=pl.Series([kind(row) for row in records]))
    return [
        *_maps(findings, dots, labels, colours, f"The outlook for {when}."),
        Table(rows, caption, sortable=True),
    ]


def backtest(findings: Findings, first: pl.DataFrame, labels: Mapping[str, str], ahead: str) -> list[Block]:
    """From the stations' scores at the `first` lead."""
    model = findings.task.models[0].name
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for row in first.iter_rows(named=True):
        cells = rows.setdefault((row["station"], row["variable"]), _named(row, labels) | {"Cases": row["n"]})
        cells[row["model"]] = percent(row["crps_skill"])
    dots = first.filter(model=model).select(
        "station", "variable", kind=pl.col("verdict").replace("none", "none shown")
    )
    colours = dict.fromkeys(first["variable"].unique(), _VERDICTS)
    caption = f"Each model's skill over climatology, {ahead}. Click a heading to sort."
    return [
        *_maps(findings, dots, labels, colours, f"The skill of {model}, {ahead}."),
        Table(list(rows.values()), caption, sortable=True),
    ]


def chance(share: float | None) -> Cell:
    return Cell(words.chance(share), share)


def amount(value: float | None, form: str) -> Cell | None:
    return None if value is None else Cell(format(value, form), value)


def skill(row: Record) -> Cell:
    return Cell(words.skill(row["skill"], row["verdict"]), row["skill"])


def _named(row: Record, labels: Mapping[str, str]) -> dict[str, Any]:
    label = labels[row["station"]]
    return {"Station": Cell(label, link=label), "Variable": words.title(row["variable"])}


def _maps(
    findings: Findings,
    dots: pl.DataFrame,
    labels: Mapping[str, str],
    colours: Mapping[str, Mapping[str, str]],
    caption: str,
) -> Sequence[Block]:
    if findings.positions is None:
        return []
    known = findings.positions.filter(pl.col("lat").is_between(-90, 90), pl.col("lon").is_finite())
    dots = dots.join(known, on="station", maintain_order="left").with_columns(
        choose=pl.col("station").replace_strict(labels, return_dtype=pl.String)
    )
    caption += " Click a station to open it. Coastlines: Natural Earth."
    options = [
        (
            words.name(variable),
            [Figure(maps.stations(dots.filter(variable=variable), colours[variable]), caption)],
        )
        for variable in in_order(dots["variable"])
    ]
    return (
        [Choice("Map of", options)]
        if len(options) > 1
        else [block for _, blocks in options for block in blocks]
    )
