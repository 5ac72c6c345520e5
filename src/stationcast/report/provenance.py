"""The end of every report: what the data covers, and what it takes to get the same numbers again."""

from collections.abc import Sequence

from stationcast import __version__
from stationcast.core import calendar
from stationcast.core.panel import Panel, coverage
from stationcast.report import words
from stationcast.report.charts import records
from stationcast.report.pages import (
    Block,
    Bullets,
    Facts,
    Figure,
    Folded,
    Section,
    Table,
)
from stationcast.run.findings import Findings

_IN_SIGHT = 12


def sections(findings: Findings) -> list[Section]:
    data: list[Block] = _folded("How the input was read", Bullets(findings.notes), findings.notes)
    if findings.panel is not None:
        data += _coverage(findings.panel)
    inputs, settings = findings.inputs(), findings.settings()
    of_models = {
        name: settings.pop(name)
        for name in list(settings)
        if "." in name and not name.startswith("threshold.")
    }
    again: list[Block] = [
        "The same input, settings and version give the same numbers.",
        Facts({"stationcast": __version__, **settings}),
        *_folded(
            "Input files",
            Facts({f"SHA-256 of {name}": digest for name, digest in inputs.items()}),
            list(inputs),
        ),
    ]
    if of_models:
        again.append(Folded("Model settings", [Facts(of_models)]))
    return [Section("The data", data)] * bool(data) + [Section("To reproduce this report", again)]


def _coverage(panel: Panel) -> list[Block]:
    several = len(set(panel.stations)) > 1
    rows = [
        {
            **({"Station": station} if several else {}),
            "Variable": words.name(variable),
            "From": first.isoformat()[: 7 if panel.freq == "monthly" else None],
            "To": last.isoformat()[: 7 if panel.freq == "monthly" else None],
            f"{calendar.PERIOD_NAME[panel.freq].title()}s observed": observed,
            "Missing": missing,
        }
        for station, variable, first, last, observed, missing in coverage(panel).rows()
    ]
    caption = (
        f"The share of each year that was observed{', over all stations' * several}. Gaps are never scored."
    )
    return [Figure(records.coverage(panel), caption), Table(rows, sortable=several)]


def _folded(title: str, block: Block, items: Sequence[object]) -> list[Block]:
    return [Folded(f"{title} ({len(items):,})", [block])] if len(items) > _IN_SIGHT else [block] * bool(items)
