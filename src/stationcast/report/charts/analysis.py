"""Charts of the tables in `analysis.tables`. All but `missing` take the rows of one series."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from stationcast.analysis.wavelet import Wavelet
from stationcast.core import calendar
from stationcast.core.calendar import PERIOD_NAME, Freq
from stationcast.core.variables import describe
from stationcast.report import style, words
from stationcast.report.style import BLUE, INK, ORANGE, PALE, RED, WIDTH, Chart, keyed, layer, number

_HEIGHT = 190
_MOST_POINTS = 1500
_MOST_COLUMNS = 200
_MOST_ROWS = 60
_POWERS = (0.03, 0.1, 0.3, 1, 3, 10)
_TIME = {"field": "time", "type": "temporal", "title": None}


def normals(table: pl.DataFrame) -> Chart:
    """From `normals_table`."""
    variable, first, last = table.select("variable", "first_year", "last_year").row(0)
    rows = table.select(
        "normal",
        month=pl.date(2001, "month", 1).dt.strftime("%b"),
        low=(pl.col("normal") - pl.col("sd")).clip(describe(variable).bounds[0]),
        high=pl.col("normal") + pl.col("sd"),
    )
    x = {"field": "month", "type": "ordinal", "sort": None, "title": None, "axis": {"labelAngle": 0}}
    title = words.title(variable)
    names = {f"Normal, {first}–{last}": BLUE, "One standard deviation either side": PALE}
    line, band = _key(names)
    return _layers(
        rows,
        band(layer("area", x=x, y=_number("low", title), y2={"field": "high"})),
        line(layer("line", {"point": True}, x=x, y=_number("normal", title))),
    )


def anomalies(table: pl.DataFrame, freq: Freq, step: dict[str, Any] | None = None) -> Chart:
    """From `anomalies_table`, with a row of `breaks_table` marked if it warns."""
    title = words.with_units("Anomaly", table["variable"][0])
    rows, each = _on_calendar(table.select("time", "anomaly"), freq)
    year = max(round(calendar.PER_YEAR[freq] / each), 1)
    rows = rows.with_columns(
        smooth=pl.col("anomaly").rolling_mean(year, min_samples=ceil(0.75 * year), center=True)
    )
    warns = step is not None and step["warning"]
    names = {_step_name(freq, each): "#9db8cc", "Running annual mean": INK} | (
        {"Possible break": RED} if warns else {}
    )
    thin, thick, *moved = _key(names)
    layers = [
        thin(layer("line", {"strokeWidth": 0.8}, x=_TIME, y=_number("anomaly", title))),
        thick(layer("line", {"strokeWidth": 1.6}, x=_TIME, y=_number("smooth", title))),
    ]
    if step and warns:
        rule = moved[0](layer("rule", {"strokeDash": [5, 3], "strokeWidth": 2}, x=_TIME))
        layers.append(rule | {"data": style.data(pl.DataFrame({"time": [step["time"]]}))})
    return _layers(rows, *layers)


def annual(table: pl.DataFrame, trend: dict[str, Any]) -> Chart:
    """From `annual_table`, with the line of a row of `trends_table`."""
    years = table["year"].to_numpy()
    every = pl.DataFrame({"year": np.arange(years.min(), years.max() + 1)})
    rows = every.join(table.select("year", "value"), on="year", how="left", maintain_order="left")
    x = _number("year", None) | {
        "axis": {"format": "d", "tickMinStep": 1},
        "scale": {"zero": False, "nice": False},
    }
    title = words.title(trend["variable"])
    rule = {"mean": "mean", "sum": "total", "min": "lowest", "max": "highest"}[
        describe(trend["variable"]).aggregation
    ]
    names = {f"Annual {rule}": BLUE}
    if trend["slope"] is not None:
        size = f"{trend['slope']:+.3g} {words.units(trend['variable'])}".strip()
        names[f"{size} per decade (95%: {trend['slope_low']:+.3g} to {trend['slope_high']:+.3g})"] = ORANGE
        rows = rows.with_columns(
            line=table["value"].to_numpy().mean() + trend["slope"] * (pl.col("year") - years.mean()) / 10
        )
    values, *fitted = _key(names)
    return _layers(
        rows,
        values(layer("line", {"point": {"size": 18}, "strokeWidth": 1.2}, x=x, y=_number("value", title))),
        *(colour(layer("line", x=x, y=_number("line", title))) for colour in fitted),
    )


def wavelet(found: Wavelet, start: int, freq: Freq) -> Chart:
    """Power by time and period, beside the variance by period. `start` is the series' first period."""
    span = np.flatnonzero(~np.isnan(found.power[0]))[[0, -1]]
    edges = np.unique(np.linspace(span[0], span[1] + 1, _MOST_COLUMNS + 1).astype(int))
    years = 1970 + (start + edges) / calendar.PER_YEAR[freq]
    inside = found.power[:, : edges[-1]]
    counts = np.add.reduceat(~np.isnan(inside), edges[:-1], axis=1, dtype=int)
    power = np.add.reduceat(np.nan_to_num(inside), edges[:-1], axis=1) / np.where(counts, counts, np.nan)
    half = np.sqrt(found.periods[1] / found.periods[0])
    periods = np.append(found.periods / half, found.periods[-1] * half)

    octaves = [2**octave for octave in range(1, int(np.log2(periods[-1])) + 1)]
    y = {
        "type": "quantitative",
        "title": f"Period ({PERIOD_NAME[freq]}s)",
        "scale": {"type": "log", "domain": [periods[0], periods[-1]], "nice": False, "reverse": True},
        "axis": {"values": octaves, "format": "d", "grid": False},
    }
    x = {
        "type": "quantitative",
        "title": "Outlined: above the 95% level of red noise. Veiled: the cone of influence.",
        "scale": {"domain": [years[0], years[-1]], "nice": False, "zero": False},
        "axis": {"format": "d", "tickMinStep": 1, "grid": False},
    }
    cell: dict[str, Any] = {
        "x": x | {"field": "from"},
        "x2": {"field": "to"},
        "y": y | {"field": "short"},
        "y2": {"field": "long"},
    }
    level = np.where(np.isnan(power), -1, np.searchsorted(_POWERS, power))
    labels = ["0", *map(str, _POWERS)]
    rows, first, after = _runs(level)
    cells = pl.DataFrame(
        {
            "from": years[first],
            "to": years[after],
            "short": periods[rows],
            "long": periods[rows + 1],
            "power": np.array(labels)[level[rows, first]],
        }
    )
    shade = {
        "field": "power",
        "type": "ordinal",
        "scale": {"domain": labels, "scheme": "viridis"},
        "legend": {
            "title": "Power ÷ variance, from",
            "titleOrient": "left",
            "symbolStrokeWidth": 0,
            "columnPadding": 5,
        },
    }
    above = power > found.power_level()[:, None]
    cone = pl.DataFrame(
        {
            "from": years,
            "short": found.cone[np.minimum(edges, span[1])].clip(periods[0], periods[-1]),
            "long": periods[-1],
        }
    )
    heat = _layers(
        cells,
        # A stroke of the same colour closes the hairlines between cells.
        layer("rect", {"strokeWidth": 0.5}, **cell, fill=shade, stroke=shade | {"legend": None}),
        layer("rule", {"color": "black"}, **cell) | {"data": style.data(_outline(above, years, periods))},
        layer("area", {"color": "white", "opacity": 0.55}, x=cell["x"], y=cell["y"], y2=cell["y2"])
        | {"data": style.data(cone)},
    )

    spectrum = pl.DataFrame(
        {"period": found.periods, "variance": found.variance, "level": found.variance_level()}
    )
    peak = found.peak()[0]
    name = "No peak" if np.isnan(peak) else f"Peak at {peak:.3g} {PERIOD_NAME[freq]}s"
    own, level_95 = _key(
        {name: BLUE, "Red noise, 95%": RED},
        direction="vertical",
    )
    side: dict[str, Any] = {"y": y | {"field": "period", "axis": None}, "order": {"field": "period"}}
    title = "Mean power ÷ variance"
    variance = _layers(
        spectrum,
        own(layer("line", x=_number("variance", title), **side)),
        level_95(
            layer("line", {"strokeDash": [4, 3], "strokeWidth": 1.2}, x=_number("level", title), **side)
        ),
    )
    return {
        "hconcat": [heat | {"width": WIDTH - 160}, variance | {"width": 140}],
        "resolve": {"scale": {"color": "independent"}, "legend": {"fill": "independent"}},
    }


def stl(table: pl.DataFrame, freq: Freq) -> Chart:
    """From `stl_table`."""
    variable = table["variable"][0]
    parts = {"value": "Observed", "trend": "Trend", "season": "Season", "remainder": "Remainder"}
    rows, each = _on_calendar(table.select("time", *parts), freq)
    panels = []
    for part, name in parts.items():
        x = _TIME | (
            {"title": _step_name(freq, each) if each > 1 else None}
            if part == "remainder"
            else {"axis": {"labels": False}}
        )
        y = _number(part, words.with_units(name, variable))
        panels.append(layer("line", {"strokeWidth": 1}, x=x, y=y) | {"width": WIDTH, "height": 90})
    return {"data": style.data(rows), "vconcat": panels, "spacing": 10}


def autocorrelation(table: pl.DataFrame, freq: Freq) -> Chart:
    """From `autocorrelation_table`."""
    x = _number("lag", f"Lag ({PERIOD_NAME[freq]}s)") | {
        "scale": {"domain": [0, len(table) + 1], "nice": False}
    }
    values, departures, noise = _key({"Values": ORANGE, "Anomalies": BLUE, "White noise, 95%": PALE})
    title = "Autocorrelation"
    return _layers(
        table.select("lag", "values", "anomalies", "level_95", low=-pl.col("level_95")),
        noise(layer("area", x=x, y=_number("low", title), y2={"field": "level_95"})),
        values(layer("line", {"point": {"size": 14}, "strokeWidth": 1}, x=x, y=_number("values", title))),
        departures(layer("rule", {"strokeWidth": 4}, x=x, y=_number("anomalies", title), y2={"datum": 0})),
    )


def lag_correlations(table: pl.DataFrame, freq: Freq) -> Chart:
    """From `lag_correlations_table`: the correlation of the anomalies with each variable's."""
    rows = table.select("lag", "leading", r="anomalies")
    place: dict[str, Any] = {
        "x": {
            "field": "lag",
            "type": "ordinal",
            "title": f"Lag ({PERIOD_NAME[freq]}s)",
            "axis": {"labelAngle": 0},
        },
        "y": {"field": "leading", "type": "nominal", "title": "Earlier variable"},
    }
    shade = _number("r", "Correlation of anomalies") | {
        "scale": {"scheme": "blueorange", "domain": [-1, 1]},
        "legend": {"titleOrient": "left", "gradientLength": 160},
    }
    ink = {"condition": {"test": "abs(datum.r) > 0.65", "value": "white"}, "value": INK}
    text = {"field": "r", "type": "quantitative", "format": ".2f"}
    return _layers(
        rows.drop_nulls(),
        layer("rect", **place, fill=shade),
        layer("text", {"fontSize": 11}, **place, text=text, color=ink),
    ) | {"height": 26 * rows["leading"].n_unique()}


def missing(table: pl.DataFrame) -> Chart:
    """From the whole of `missing_table`. Too many series are shown by station, or by runs of stations."""
    stations = table["station"].unique(maintain_order=True)
    if table.n_unique(["station", "variable"]) <= _MOST_ROWS:
        row = (
            pl.col("variable") if len(stations) == 1 else pl.concat_str("station", "variable", separator=" ")
        )
    else:
        run = (pl.col("station").rank("dense") - 1) // ceil(len(stations) / _MOST_ROWS)
        ends = pl.col("station").first().over(run), pl.col("station").last().over(run)
        row = ends[0] if len(stations) <= _MOST_ROWS else pl.concat_str(*ends, separator=" to ")
    rows = table.group_by("year", row=row, maintain_order=True).agg(
        share=100 * pl.col("missing").sum() / pl.col("periods").sum()
    )
    years = table["year"].unique().sort()
    every = next(step for step in (1, 2, 5, 10, 20, 50, 1000) if len(years) <= 16 * step)
    labelled = {"values": years.filter(years % every == 0).to_list(), "labelAngle": 0}
    # A class of its own for nothing missing, so that a single gap shows.
    classes = {"0": "#e9edf1", "1–25": "#fdd49e", "26–50": "#fc8d59", "51–99": "#c2371f", "100": "#4d0a08"}
    kind = np.array(list(classes))[np.searchsorted([0, 25, 50, 100 - 1e-9], rows["share"].to_numpy())]
    shade = {
        "field": "missing",
        "type": "ordinal",
        "scale": {"domain": list(classes), "range": list(classes.values())},
        "legend": {"title": "Missing (% of the year)", "titleOrient": "left"},
    }
    count = rows["row"].n_unique()
    return _layers(
        rows.select("year", "row", missing=kind),
        layer(
            "rect",
            {"stroke": "white", "strokeWidth": 0.5},
            x={"field": "year", "type": "ordinal", "title": None, "axis": labelled},
            y={
                "field": "row",
                "type": "nominal",
                "sort": None,
                "title": None,
                "axis": {"labelOverlap": False, "labelLimit": 260},
            },
            fill=shade,
        ),
    ) | {"height": count * (22 if count < 15 else 14)}


def abreast(charts: Sequence[tuple[str, Chart]]) -> Chart:
    """Titled charts in one figure, two abreast, each with its own legends."""
    own = dict.fromkeys(("color", "fill", "stroke"), "independent")
    return {
        "concat": [chart | {"title": title} for title, chart in charts],
        "columns": 2,
        "spacing": 30,
        "resolve": {"scale": own},
    }


def _layers(rows: pl.DataFrame, *layers: Chart) -> Chart:
    return {"data": style.data(rows), "layer": list(layers), "width": WIDTH, "height": _HEIGHT}


def _number(field: str, title: str | None) -> dict[str, Any]:
    return number(field, title, scale={"zero": False})


def _step_name(freq: Freq, each: int) -> str:
    return f"Each {PERIOD_NAME[freq]}" if each == 1 else f"Means of {each} {PERIOD_NAME[freq]}s"


def _on_calendar(table: pl.DataFrame, freq: Freq) -> tuple[pl.DataFrame, int]:
    """The rows with their gaps as nulls, so that lines break there, and the periods averaged in each."""
    rows = table.upsample("time", every="1mo" if freq == "monthly" else "1d")
    each = ceil(len(rows) / _MOST_POINTS)
    bins = rows.group_by(bin=pl.int_range(pl.len()) // each, maintain_order=True)
    return bins.agg(pl.col("time").first(), cs.float().mean()).drop("bin"), each


def _runs(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Runs of one class along the rows of a grid: row, first column and the column after. -1 is no class."""
    rows, columns = np.nonzero(np.diff(classes, axis=1, prepend=-2, append=-2))
    within = rows[1:] == rows[:-1]
    rows, first, after = rows[:-1][within], columns[:-1][within], columns[1:][within]
    shown = classes[rows, first] >= 0
    return rows[shown], first[shown], after[shown]


def _outline(inside: np.ndarray, years: np.ndarray, periods: np.ndarray) -> pl.DataFrame:
    """The line segments around the true cells of a grid [period, time]."""
    row, first, after = _runs(np.diff(inside, axis=0, prepend=False, append=False) - 1)
    column, top, below = _runs(np.diff(inside, axis=1, prepend=False, append=False).T - 1)
    return pl.DataFrame(
        {
            "from": years[np.append(first, column)],
            "to": years[np.append(after, column)],
            "short": periods[np.append(row, top)],
            "long": periods[np.append(row, below)],
        }
    )


def _key(colours: dict[str, str], **legend: Any) -> list[Callable[[Chart], Chart]]:
    """For each name, what gives a layer its colour. Together they make one legend of strokes."""
    look = {"labelLimit": 400, "symbolType": "stroke", "symbolStrokeWidth": 3, **legend}
    return [partial(keyed, name, colours, **look) for name in colours]
