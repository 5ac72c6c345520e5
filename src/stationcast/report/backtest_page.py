"""The report of a backtest: the best model, each variable and station, and the data."""

from collections.abc import Iterator, Mapping
from itertools import groupby

import polars as pl

from stationcast.core.forecast import OK
from stationcast.core.panel import SERIES
from stationcast.report import overview, provenance, series, style, trust, words
from stationcast.report.charts import outlook as charts
from stationcast.report.charts import scores as score_charts
from stationcast.report.pages import Answer, Block, Choice, Figure, Folded, Page, Row, Section, Table
from stationcast.report.trust import Evidence
from stationcast.run.findings import Findings
from stationcast.verify.scores import ALL

_HINDCASTS_DRAWN = 60


def page(findings: Findings) -> Page:
    labels, evidence, table = series.station_labels(findings), Evidence.of(findings), findings.outcome.table
    title = f"Backtest for {words.subject(labels)}"
    if evidence is None:
        return Page(
            title, ["No hindcast had an observation to be scored against.", *provenance.sections(findings)]
        )
    blocks: list[Block] = [Answer(evidence.summary(name), words.name(name)) for name in evidence.variables]
    blocks.append(trust.EXPLAINED)
    scores = evidence.scores.stations.filter(season=ALL)
    lead = scores["lead"].sort()[0]
    drawn = _hindcasts(evidence, lead)
    if len(labels) == 1:
        own = {variable: [figure] for (_, variable), figure in drawn}
    else:
        own = {}
        first = scores.filter(lead=lead).sort(*SERIES, pl.col("model").cast(pl.Enum(evidence.models)))
        blocks.append(
            Section("All stations", overview.backtest(findings, first, labels, evidence.ahead(lead)))
        )
    for name in evidence.variables:
        heading = words.title(name) + ", all stations together" * (len(labels) > 1)
        blocks.append(Section(heading, [*evidence.blocks(name), *own.get(name, [])]))
    if len(labels) > 1:
        blocks.append(Section("One station", [Choice("Station", _scored_stations(evidence, drawn, labels))]))
    if 0 < len(findings.outcome.details) <= 200:
        blocks.append(
            Folded(
                "What the models learnt in their last fit", [Table(findings.outcome.details, sortable=True)]
            )
        )
    begins, ends = (
        words.period(time, findings.freq, findings.task.product) for time in table["time"].sort()[[0, -1]]
    )
    facts = [
        words.step(findings.task.product, findings.freq),
        f"hindcasts of {begins} to {ends}",
        words.listing(evidence.models),
    ]
    return Page(title, [*blocks, *_fallbacks(table), *provenance.sections(findings)], " · ".join(facts))


def _by_series(table: pl.DataFrame) -> Iterator[tuple[tuple[str, str], list[words.Record]]]:
    """The chart points of each series, in the table's order."""
    points, start = style.data(table.drop(SERIES))["values"], 0
    for station, variable, length in table.group_by(SERIES, maintain_order=True).len().rows():
        yield (station, variable), points[start : (start := start + length)]


def _hindcasts(evidence: Evidence, lead: int) -> Iterator[tuple[tuple[str, str], Figure]]:
    model, variables = evidence.models[0], evidence.variables
    latest = (
        evidence.findings.outcome.table.lazy()
        .filter(pl.col("variable").is_in(variables), model=model, lead=lead)
        .select(
            *SERIES, "time", (pl.col("mean", "q10", "q90", "observed") - pl.col("normal")).round_sig_figs(3)
        )
        .filter(pl.col("time") <= pl.col("time").filter(pl.col("observed").is_not_null()).max().over(SERIES))
        .filter(pl.col("time").rank(descending=True).over(SERIES) <= _HINDCASTS_DRAWN)
        .sort("station", pl.col("variable").cast(pl.Enum(variables)), "time")
        .collect()
    )
    caption = f"The latest hindcasts of {model}, {evidence.ahead(lead)}, and what happened."
    for key, points in _by_series(latest):
        yield key, Figure(charts.hindcasts(points, key[1]), caption)


def _scored_stations(
    evidence: Evidence, drawn: Iterator[tuple[tuple[str, str], Figure]], labels: Mapping[str, str]
) -> Iterator[tuple[str, list[Block]]]:
    scores = (
        evidence.scores.stations.filter(season=ALL).select(*SERIES, *score_charts.SKILL_COLUMNS).sort(SERIES)
    )
    skills = dict(_by_series(scores.with_columns(pl.col(pl.Float64).round(1))))
    for station, group in groupby(drawn, lambda pair: pair[0][0]):
        blocks: list[Block] = []
        for key, figure in group:
            chart = score_charts.by_lead_of(skills.get(key, []), evidence.models, evidence.findings.freq)
            blocks.append(
                Section(
                    words.title(key[1]), [Row([figure, Figure(chart, "Skill by lead, with 90% intervals.")])]
                )
            )
        yield labels[station], blocks


def _fallbacks(table: pl.DataFrame) -> list[Block]:
    """How often each model gave something other than its own plain forecast."""
    remarks = (
        table.filter(pl.col("status") != OK)
        .group_by(Model="model", Status=pl.col("status").str.split(":").list.first())
        .agg(Series=pl.struct(SERIES).n_unique(), Hindcasts=pl.len())
        .sort("Model", "Status")
    )
    return [Section("Fallbacks and remarks", [Table(remarks, sortable=True)])] * bool(len(remarks))
