"""The figures of a study. Each public function but `record` draws from one experiment's results."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import polars as pl

from stationcast.core import calendar
from stationcast.report import style, words
from stationcast.report.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Chart,
    category,
    colour,
    layer,
    number,
)
from stationcast.studies.design import BASELINES, TEST, TRAINING, VALIDATION, Exhibit, Results, Trial

_DASHED = "climatology (dashed)"
_FREE = {"zero": False}
_STROKES = {"symbolType": "stroke", "symbolStrokeWidth": 3, "labelLimit": 300}
_PARTS = {TRAINING: BLUE, VALIDATION: ORANGE, TEST: INK}


def record(trials: Sequence[Trial]) -> Exhibit:
    """Each variable's observations, coloured by the part of the split that they are in."""
    panels, parts = [], set()
    for trial in {trial.variable: trial for trial in trials}.values():
        series = trial.series
        table = pl.DataFrame(
            {
                "time": calendar.dates(series.periods, series.freq),
                "value": series.values[0],
                "part": trial.parts(),
            }
        )
        # Each part also takes the next one's first value, so that their lines meet.
        table = pl.concat([table, table.with_columns(pl.col("part").shift())[1:]]).unique(maintain_order=True)
        parts |= set(table["part"])
        colours = {name: shade for name, shade in _PARTS.items() if name in parts}
        y = number("value", words.title(trial.variable), scale=_FREE)
        line = layer(
            "line",
            {"strokeWidth": 1},
            x=_time(table, 12),
            y=y,
            color=colour("part", colours, legend=_STROKES),
        )
        panels.append(line | {"data": style.data(table), "width": 760, "height": 160})
    chart = {"vconcat": panels, "resolve": {"scale": {"x": "shared"}}}
    return Exhibit("series", "The observations, and how they are split.", chart)


def errors(results: Results) -> Iterator[Exhibit]:
    """The test period's RMSE of every model, with a panel for each variable and task."""
    scores = results.scores.filter(period=TEST).drop_nulls("rmse")
    kinds = {"This run": BLUE, "Baseline": GREY} | (
        {"Published": RED} if scores["paper_rmse"].count() else {}
    )
    shapes = {"domain": list(kinds), "range": ["circle", "square", "diamond"][: len(kinds)]}
    panels = []
    for (task, variable), rows in scores.group_by("task", "variable", maintain_order=True):
        kind = (
            pl.when(pl.col("model").is_in(BASELINES)).then(pl.lit("Baseline")).otherwise(pl.lit("This run"))
        )
        points = pl.concat(
            [
                rows.select("model", "rmse", kind=kind),
                rows.select("model", rmse="paper_rmse", kind=pl.lit("Published")),
            ]
        )
        x = number("rmse", words.with_units("Test RMSE", variable), axis={"tickCount": 6})
        y = category(
            "model",
            sort=rows["model"].to_list(),
            axis={"grid": True, "labelOverlap": False, "labelLimit": 160},
        )
        marks = {"color": colour("kind", kinds), "shape": category("kind", scale=shapes)}
        layers = [
            layer("rule", {"color": GREY, "strokeDash": [4, 3]}, x=x)
            | {"data": style.data(rows.filter(model="climatology").select("rmse"))},
            layer("point", {"filled": True, "size": 70, "opacity": 1}, x=x, y=y, **marks)
            | {"data": style.data(points.drop_nulls())},
        ]
        if "rmse_min" in rows.columns:
            ranges = style.data(rows.select("model", "rmse_max", rmse="rmse_min"))
            layers.insert(
                1, layer("rule", {"color": BLUE}, x=x, x2={"field": "rmse_max"}, y=y) | {"data": ranges}
            )
        panels.append(
            {"layer": layers, "title": _title(task, variable), "width": 290, "height": 18 * len(rows)}
        )
    if panels:
        caption = "RMSE in the test period; the dashed line is climatology's."
        caption += " Bars span the seeds." * ("rmse_min" in scores.columns)
        caption += " Published figures are for the paper's own station and years." * ("Published" in kinds)
        yield Exhibit("rmse", caption, {"concat": panels, "columns": 2, "spacing": 30})


def together(results: Results) -> Iterator[Exhibit]:
    for name, heading, variable, rows in _tests(results):
        own = [model for model in rows["model"].unique(maintain_order=True) if model not in BASELINES]
        shades = cycle(shade for shade in style.COLOURS if shade != INK)
        colours = {"Observed": INK, _DASHED: GREY} | dict(zip(own, shades, strict=False))
        named = rows.with_columns(pl.col("model").replace("climatology", _DASHED))
        shown = named.filter(pl.col("model").is_in(list(colours))).select("time", "model", value="predicted")
        lines = pl.concat([shown, _observed(rows).select("time", model=pl.lit("Observed"), value="observed")])
        y = number("value", words.title(variable), scale=_FREE)
        key = colour("model", colours, legend=_STROKES | {"columns": 7 if len(colours) < 8 else 5})

        looks: dict[str, dict[str, Any]] = {
            "datum.model == 'Observed'": {"strokeWidth": 2 if len(lines) < 1000 else 1.3},
            f"datum.model != 'Observed' && datum.model != '{_DASHED}'": {"strokeWidth": 1.1},
            f"datum.model == '{_DASHED}'": {"strokeWidth": 1.3, "strokeDash": [5, 3]},
        }
        layers = [
            layer("line", look, x=_time(lines, 12), y=y, color=key) | {"transform": [{"filter": test}]}
            for test, look in looks.items()
        ]
        chart = {"data": style.data(lines), "layer": layers, "title": heading, "width": 760, "height": 280}
        yield Exhibit(
            f"predictions_{name}", "The test period's forecasts together, from the first seed.", chart
        )


def apart(results: Results) -> Iterator[Exhibit]:
    for name, heading, variable, rows in _tests(results):
        lines = rows.select("time", "panel", Observed="observed", Predicted="predicted")
        key = colour("line", {"Observed": INK, "Predicted": RED}, legend=_STROKES)
        y = number("value", words.title(variable), scale=_FREE)
        x = _time(lines, 4)
        panel = layer("line", {"strokeWidth": 1.1}, x=x, y=y, color=key) | {"width": 270, "height": 160}
        chart = _facets(lines, panel, heading, 3) | {
            "transform": [{"fold": ["Observed", "Predicted"], "as": ["line", "value"]}]
        }
        yield Exhibit(
            f"panels_{name}", "The test period's forecasts, one model to a panel, from the first seed.", chart
        )


def scatter(results: Results) -> Iterator[Exhibit]:
    for name, heading, variable, rows in _tests(results):
        points = rows.select("panel", "observed", "predicted").drop_nulls()
        values = points.drop("panel").to_numpy()
        margin = 0.04 * (values.max() - values.min()) or 1
        low, high = float(values.min() - margin), float(values.max() + margin)
        axis: dict[str, Any] = {
            "scale": {"domain": [low, high], "nice": False, "zero": False},
            "axis": {"tickCount": 5},
        }
        x = number("observed", words.with_units("Observed", variable), **axis)
        y = number("predicted", words.with_units("Predicted", variable), **axis)
        ends = {"x": {"datum": low}, "y": {"datum": low}, "x2": {"datum": high}, "y2": {"datum": high}}
        diagonal = layer("rule", {"color": GREY, "strokeDash": [4, 3]}, **ends) | {
            "transform": [{"aggregate": [{"op": "count", "as": "count"}]}]
        }
        panel = {
            "layer": [layer("circle", {"size": 22, "opacity": 0.7}, x=x, y=y), diagonal],
            "width": 195,
            "height": 195,
        }
        caption = "Forecasts against observations in the test period. A perfect one lies on the dashed line."
        yield Exhibit(f"scatter_{name}", caption, _facets(points, panel, heading, 4))


def losses(results: Results) -> Iterator[Exhibit]:
    if results.losses.is_empty():
        return
    panels = []
    for (variable, freq, model), rows in results.losses.group_by(
        "variable", "freq", "model", maintain_order=True
    ):
        curves = rows.unpivot([TRAINING, VALIDATION], index="epoch", variable_name="part").filter(
            pl.col("value") > 0
        )
        line = layer(
            "line",
            {"strokeWidth": 1.3},
            x=number("epoch", "Epoch", axis={"tickMinStep": 1, "format": "d", "tickCount": 6}),
            y=number("value", "Mean squared error of scaled values", scale={"type": "log", "nice": False}),
            color=colour("part", {part: _PARTS[part] for part in (TRAINING, VALIDATION)}, legend=_STROKES),
        )
        title = f"{model}, {freq} {words.name(variable).lower()}"
        panels.append(line | {"data": style.data(curves), "title": title, "width": 340, "height": 220})
    caption = "Loss by epoch. Validation is on the last tenth of the training period, if a window fits there."
    yield Exhibit("losses", caption, {"concat": panels, "columns": 2, "spacing": 30})


def _tests(results: Results) -> Iterator[tuple[str, str, str, pl.DataFrame]]:
    """A file's name, a heading, the variable, and the first seed's test rows with a `panel` title.

    Gaps are rows of nulls, so that lines break there. Of forecasts that overlap, only every few are kept.
    """
    rows = results.predictions.filter(period=TEST).drop_nulls("predicted")
    rows = rows.filter(pl.col("seed") == pl.col("seed").min().over("task", "variable", "model"))
    several = results.predictions["task"].n_unique() > 1
    for (task, variable), some in rows.group_by("task", "variable", maintain_order=True):
        some = some.filter(pl.col("origin").rank("dense").sub(1) % pl.col("lead").max() == 0)
        error = ((pl.col("predicted") - pl.col("observed")) ** 2).mean().sqrt()
        titles = pl.DataFrame(
            {"model": model, "panel": f"{model}, RMSE {rmse:.2f} {words.units(variable)}".strip()}
            for model, rmse in rows.filter(task=task, variable=variable)
            .group_by("model", maintain_order=True)
            .agg(error)
            .rows()
        )
        step = "1mo" if (some["time"].dt.day() == 1).all() else "1d"
        times = some.select(time=pl.date_range(pl.col("time").min(), pl.col("time").max(), step))
        whole = titles.join(times, how="cross").join(
            some, on=["model", "time"], how="left", maintain_order="left"
        )
        yield f"{variable} {task}" if several else variable, _title(task, variable), variable, whole


def _observed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("time", maintain_order=True).agg(pl.col("observed").max())


def _facets(rows: pl.DataFrame, panel: Chart, heading: str, columns: int) -> Chart:
    order = rows["panel"].unique(maintain_order=True).to_list()
    facet = category("panel", sort=order, header={"labelFontWeight": "bold", "labelPadding": 4})
    chart = {"data": style.data(rows), "facet": facet, "spec": panel, "columns": columns, "title": heading}
    # A shared axis would also be drawn under the empty places of the last row.
    return chart | {"resolve": {"axis": {"x": "independent"}}}


def _time(rows: pl.DataFrame, ticks: int) -> dict[str, Any]:
    """An axis with about this many years or, for a short span, months."""
    days = rows.select((pl.col("time").max() - pl.col("time").min()).dt.total_days()).item()
    unit, length, form = ("year", 365, "%Y") if days > 1000 else ("month", 30, "%b %Y")
    steps = (1, 2, 5, 10, 20, 50) if unit == "year" else (1, 2, 3, 6, 12)
    step = next((step for step in steps if days / length / step < ticks + 1), steps[-1])
    axis = {"format": form, "tickCount": {"interval": unit, "step": step}, "labelFlush": False}
    return {"field": "time", "type": "temporal", "title": None, "axis": axis}


def _title(task: str, variable: str) -> str:
    return f"{words.name(variable)}, {task}"
