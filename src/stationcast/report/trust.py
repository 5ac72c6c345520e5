"""The part of a report that says how far to trust the forecasts."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import polars as pl

from stationcast.core.calendar import PERIOD_NAME
from stationcast.report import words
from stationcast.report.charts import scores as score_charts
from stationcast.report.pages import Block, Cell, Choice, Figure, Folded, Row, Table
from stationcast.report.words import Record
from stationcast.run.findings import Findings
from stationcast.verify.scores import ALL, NOT_VERIFIED, Scores

EXPLAINED = (
    "Each hindcast was made with only what was known at the time, then set against what happened. Skill is "
    "the share by which their error (CRPS) was smaller than that of climatology, the same time of year in "
    "the 30 years before: 0% is no gain and 100% is perfect. The first 3% or so only reflects that "
    "climatology is a small sample, so skill counts as shown where the gain beyond that is more than chance."
)
_SIGNIFICANT = 0.05
_FORMATS = dict.fromkeys(["RMSE", "CRPS", "Bias"], "z#.3g") | {"Anomaly correlation": "z.2f", "Cases": ","}


class Evidence:
    """The scores of a run over all its stations together, by variable."""

    def __init__(self, findings: Findings, scores: Scores) -> None:
        self.findings, self.scores = findings, scores
        self.models = [spec.name for spec in findings.task.models]
        self.pooled = scores.pooled()
        self.variables = in_order(self.pooled["variable"])
        self.tests = {}
        for pair in scores.comparisons().iter_rows(named=True):
            self.tests[pair["variable"], pair["lead"], frozenset([pair["model"], pair["other"]])] = pair[
                "p_value"
            ]

    @classmethod
    def of(cls, findings: Findings) -> "Evidence | None":
        scores = findings.outcome.scores
        return None if scores is None or scores.stations.is_empty() else cls(findings, scores)

    def ranked(self, variable: str) -> list[list[Record]]:
        """For each lead, the models' scores over the whole year, the best first."""
        rows = self.pooled.filter(variable=variable, season=ALL).sort("lead", "crps", "model").to_dicts()
        return [list(group) for _, group in groupby(rows, lambda row: row["lead"])]

    def ahead(self, lead: int) -> str:
        return f"{words.count(lead, PERIOD_NAME[self.findings.freq])} ahead"

    def summary(self, variable: str) -> str:
        """The best model at the first lead in a few sentences: its skill, its rivals and its ranges."""
        leads = self.ranked(variable)
        best, *others = leads[0]
        model, ahead = best["model"], self.ahead(best["lead"])
        said = [f"{model} has the smallest error {ahead}."] * bool(others)
        if best["verdict"] == NOT_VERIFIED:
            return " ".join([*said, "The hindcasts are too few, or too alike, to show skill."])
        subject, when = ("It", "") if others else (model, f" {ahead}")
        if best["verdict"] != "none":
            said.append(
                f"{subject} has {best['verdict']} skill{when}: {interval(best)} better than climatology."
            )
            if _lost_to_persistence(best):
                said.append("It does not beat persistence.")
        elif _lost_to_persistence(best):
            said.append(f"{subject} beats neither climatology nor persistence{when}.")
        elif model != "climatology":
            said.append(f"{subject} has shown no skill over climatology{when}.")
        if others:
            close = [row["model"] for row in others if not self._behind(row, best)]
            said.append(
                f"Its margin over {words.listing(close)} is within chance."
                if close
                else "Its margin over the others is more than chance."
            )
        elif len(leads) > 1:
            skilled = [
                rows[0]["lead"] for rows in leads[1:] if rows[0]["verdict"] not in ("none", NOT_VERIFIED)
            ]
            if skilled or best["verdict"] != "none":
                said.append(
                    f"Further ahead it shows skill at {len(skilled) or 'none'} of {len(leads) - 1} leads."
                )
        return " ".join([*said, f"Its 80% range held {best['cover80']:.0f}% of the time."])

    def blocks(self, variable: str) -> list[Block]:
        """The ranking, skill by lead and season, and the three checks of the chances."""
        leads, scores = self.ranked(variable), self.pooled.filter(variable=variable)
        first = leads[0][0]["lead"]
        figures = [
            Figure(
                score_charts.by_lead(scores.filter(season=ALL), self.models, self.findings.freq),
                "Skill by lead, with 90% intervals. A hollow point could be chance.",
            )
        ]
        seasons = scores.filter(pl.col("season") != ALL, lead=first)
        if seasons["season"].n_unique() > 1:
            which = " of the first month" * (self.findings.task.product.name == "seasons")
            caption = f"Skill {self.ahead(first)}, by season{which}."
            figures.append(Figure(score_charts.by_season(seasons, self.models), caption))
        table = Table([row for rows in leads for row in self._rows(rows)], formats=_FORMATS, sortable=True)
        checks = [(row["model"], self._checks(variable, row["model"], first)) for row in leads[0]]
        if len(checks) == 1:
            return [Row(figures), *checks[0][1], Folded("Scores at every lead", [table])]
        caption = (
            f"The models {self.ahead(first)}, on the same cases. 'Behind' means that a test over blocks "
            f"of time finds a larger CRPS than the best model's, at the {_SIGNIFICANT:.0%} level."
        )
        ranking = Table(self._rows(leads[0], brief=True), caption, _FORMATS)
        return [
            ranking,
            Row(figures),
            Choice("Check the chances of", checks),
            Folded("Scores at every lead", [table]),
        ]

    def _behind(self, row: Record, best: Record) -> bool:
        return self._p_value(row, best) <= _SIGNIFICANT

    def _p_value(self, row: Record, best: Record) -> float:
        return self.tests[row["variable"], row["lead"], frozenset([row["model"], best["model"]])]

    def _rows(self, ranked: Sequence[Record], brief: bool = False) -> list[dict[str, Any]]:
        rows = []
        for row in ranked:
            cells: dict[str, Any] = {"Model": row["model"], **({} if brief else {"Lead": row["lead"]})}
            if row is not ranked[0]:
                place = "behind" if self._behind(row, ranked[0]) else "within chance"
                cells["Against the best"] = f"{place} (p = {self._p_value(row, ranked[0]):.2g})"
            elif len(ranked) > 1:
                cells["Against the best"] = "best"
            cells |= {
                "Skill (90% interval)": Cell(interval(row), row["crps_skill"]),
                "Verdict": words.skill(None, row["verdict"]),
            }
            for baseline in ("trend", "persistence"):
                if row[f"crps_skill_{baseline}"] is not None:
                    cells[f"Over {baseline}"] = percent(row[f"crps_skill_{baseline}"])
            cells |= {"CRPS": row["crps"], "RMSE": row["rmse"], "In 80% range": percent(row["cover80"])}
            rows.append(
                cells
                if brief
                else cells | {"Bias": row["bias"], "Anomaly correlation": row["acc"], "Cases": row["n"]}
            )
        return rows

    def _checks(self, variable: str, model: str, lead: int) -> list[Block]:
        bins = self.scores.reliability.filter(variable=variable, model=model)
        figures = [
            Figure(
                score_charts.reliability(bins, variable),
                "Reliability, all leads. On the diagonal, a 60% chance comes true 60% of the time.",
            ),
            Figure(
                score_charts.roc(bins.filter(lead=lead), variable),
                f"ROC, {self.ahead(lead)}. The area under a curve is 0.5 for guessing and 1 for perfect.",
            ),
        ]
        spread = Figure(
            score_charts.pit(self.scores.pit.filter(variable=variable, model=model)),
            "PIT histogram, all leads. Level bars mean honest ranges; high ends, ranges that are too narrow.",
        )
        # A constant or very short record has no cases to draw.
        return [Row([figure for figure in [*figures, spread] if figure.chart["data"]["values"]])]


def in_order(variables: pl.Series) -> list[str]:
    """The distinct variables, with the two that most readers come for first."""
    return sorted(variables.unique(), key=lambda name: (name != "tmean", name != "precip", name))


def percent(value: float | None) -> Cell | None:
    return None if value is None else Cell(f"{value:z.0f}%", value)


def interval(row: Record) -> str:
    """'9% (4 to 13)'."""
    if None in (row["crps_skill"], row["crps_skill_low"], row["crps_skill_high"]):
        return "–"
    return f"{row['crps_skill']:z.0f}% ({row['crps_skill_low']:z.0f} to {row['crps_skill_high']:z.0f})"


def _lost_to_persistence(row: Record) -> bool:
    over = row["crps_skill_persistence"]
    return over is not None and over <= 0 and row["model"] not in ("persistence", "climatology")
