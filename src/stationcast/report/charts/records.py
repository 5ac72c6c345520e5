"""Charts of the observations themselves."""

from typing import Any

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.panel import Panel
from stationcast.report import style, words
from stationcast.report.style import Chart, category, layer, number, tip

_MOST_PANELS, _MOST_LINES, _MOST_POINTS = 8, 6, 1500


def observations(panel: Panel) -> Any:
    """A panel for each variable, with a line for each of its first stations. A long record is averaged."""
    step = -(-panel.values.shape[1] // _MOST_POINTS)
    panels = []
    for variable in sorted(set(panel.variables))[:_MOST_PANELS]:
        rows = np.flatnonzero(np.array(panel.variables) == variable)
        some = panel.take(rows[:_MOST_LINES])
        table = pl.DataFrame(
            {
                "station": np.repeat(some.stations, len(some.periods)),
                "time": np.tile(calendar.dates(some.periods, some.freq), len(some)),
                "run": np.tile((some.periods - some.start) // step, len(some)),
                "value": some.values.ravel(),
            },
            nan_to_null=True,
        )
        means = table.group_by("station", "run", maintain_order=True).agg(pl.first("time"), pl.mean("value"))
        remarks = [f"The first {len(some)} of {len(rows):,} stations."] * (len(rows) > len(some))
        remarks += [f"Means of {step} {calendar.PERIOD_NAME[panel.freq]}s."] * (step > 1)
        line = layer(
            "line",
            {"strokeWidth": 1},
            x={"field": "time", "type": "temporal", "title": None},
            y=number("value", words.units(variable) or None, scale={"zero": False}),
            color=category("station"),
        )
        title = {"text": words.name(variable), "subtitle": " ".join(remarks)}
        panels.append({"data": style.data(means.drop("run")), "title": title, "height": 180, **line})
    return style.stacked(panels)


def coverage(panel: Panel) -> Chart:
    """The share of each year that was observed, by variable, over all stations."""
    years, periods, observed = panel.counts_by_year()
    shares = observed / periods
    variables = np.array(panel.variables)
    names = sorted(set(panel.variables))
    cells = [
        {"variable": words.name(name), "year": int(year), "share": round(float(share), 3)}
        for name in names
        for year, share in zip(years, shares[variables == name].mean(axis=0), strict=True)
    ]
    decades = {"values": years[years % 10 == 0].tolist()} if len(years) > 20 else {}
    cell = layer(
        "rect",
        x=category("year", axis={"labelAngle": 0, **decades}),
        y=category("variable", axis={"ticks": False, "domain": False, "labelPadding": 6}),
        color=number(
            "share",
            scale={"domain": [0, 1], "range": ["#f5f7f9", "#5b9bc4"]},
            legend={"format": ".0%", "gradientLength": 120, "gradientThickness": 8},
        ),
        tooltip=[tip("year", "year"), number("share", "observed", format=".0%")],
    )
    return {"data": {"values": cells}, "height": 20 * len(names), **cell}
