"""Outlooks and scores as plain text."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from stationcast.api.outcomes import Backtest, Outlook
from stationcast.cli.text import aligned, printable
from stationcast.report import words
from stationcast.run.findings import Findings
from stationcast.verify.scores import ALL

_CATEGORIES = {"below": "below", "near": "normal", "above": "above"}
_MOST_SERIES = 24
_MOST_LEADS = (1, 2, 3, 6, 7, 12, 14, 30)


def outlook(result: Outlook) -> Iterator[str]:
    table, findings = result.table, result.findings
    series = table.select("station", "variable").unique(maintain_order=True)
    shown = table.join(series.head(_MOST_SERIES), on=series.columns, how="semi")
    for (station, variable), rows in shown.group_by(series.columns, maintain_order=True):
        first = rows.row(0, named=True)
        normals = f", normals {first['normals']}" if first["normals"] else ""
        yield "\n" + printable(f"{station}: {words.title(str(variable))}, model {first['model']}{normals}")
        if rows["mean"].null_count() == len(rows):
            yield f"  No outlook ({first['status']})."
            continue
        yield from aligned([_outlook_row(row, findings) for row in rows.iter_rows(named=True)])
        yield from (
            f"  Status: {status}." for status in rows["status"].unique(maintain_order=True) if status != "ok"
        )
        if (rows["verdict"] == "none").all():
            yield "  The method has shown no skill here: this is no better a guide than climatology."
    if len(series) > _MOST_SERIES:
        yield f"\n... and {len(series) - _MOST_SERIES:,} more series. -o FILE writes them all."
    if findings.outcome.scores is not None:
        yield "\nSkill: how much smaller the error (CRPS) was than climatology's in past-only hindcasts"
        yield "at this station and lead. 'none shown' means that any gain was within chance."


def _outlook_row(row: dict[str, Any], findings: Findings) -> dict[str, str]:
    chances = {name: _number(row[f"p_{key}"], ".0%") for name, key in _CATEGORIES.items()}
    cells = {
        "": words.period(row["time"], findings.freq, findings.task.product),
        "expected": _number(row["mean"]),
        "80% range": f"{_number(row['q10'])} to {_number(row['q90'])}",
        "normal": _number(row["normal"]),
        **(dict(zip(chances, ("too dry", "for", "terciles"), strict=True)) if row["dry"] else chances),
    }
    if row.get("threshold") is not None:
        side = "under" if findings.task.product.is_spi else "over"
        cells[f"{side} {row['threshold']:g}"] = _number(row[f"p_{side}"], ".0%")
    return cells | {"skill": words.skill(row["skill"], row["verdict"])}


def backtest(result: Backtest) -> Iterator[str]:
    scores = result.scores.filter(season=ALL)
    if scores.is_empty():
        yield "No hindcast had an observation to be scored against."
        return
    scores = scores.filter(station=scores["station"][0])  # the only one, or all together
    if scores["lead"].n_unique() > 6:
        scores = scores.filter(pl.col("lead").is_in(_MOST_LEADS))
    for (variable,), rows in scores.sort("variable", "lead", "crps").group_by(
        "variable", maintain_order=True
    ):
        yield f"\n{printable(words.title(str(variable)))}"
        yield from aligned([_score_row(row) for row in rows.iter_rows(named=True)])
        first = rows.filter(
            pl.col("lead") == rows["lead"][0], ~pl.col("model").is_in(["climatology", "persistence"])
        )
        for model, verdict, over_persistence in first.select(
            "model", "verdict", "crps_skill_persistence"
        ).rows():
            matched = ["climatology"] * (verdict == "none") + ["persistence"] * ((over_persistence or 0) <= 0)
            if matched:
                verb = "beats neither" if len(matched) > 1 else "does not beat"
                yield f"  At lead {rows['lead'][0]}, {model} {verb} {' nor '.join(matched)} beyond chance."
    yield "\nSkill is the percentage by which CRPS is smaller, with a 90% interval. Merely smoothing the"
    yield "climatology gains about 3, so the last column counts only what is significant beyond that."


def _score_row(row: dict[str, Any]) -> dict[str, str]:
    skill, low, high = (_number(row[f"crps_skill{end}"]) for end in ("", "_low", "_high"))
    return {
        "": row["model"],
        "lead": str(row["lead"]),
        "RMSE": _number(row["rmse"], ".2f"),
        "CRPS": _number(row["crps"], ".2f"),
        "in 80%": _number(row["cover80"], ".0f"),
        "vs climatology": f"{skill} ({low} to {high})",
        "vs trend": _number(row["crps_skill_trend"]),
        "vs persistence": _number(row["crps_skill_persistence"]),
        "skill": words.skill(None, row["verdict"]),
    }


def _number(value: float | None, form: str = "z.1f") -> str:
    return "-" if value is None else format(value, form)
