"""The reports of an outlook and of a backtest: the answer, the detail, how far to trust it, and the data."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import polars as pl

from stationcast.core.calendar import PERIOD_NAME
from stationcast.core.forecast import OK
from stationcast.core.panel import SERIES
from stationcast.report import charts, overview, provenance, score_charts, series, style, trust, words
from stationcast.report.pages import Answer, Block, Cell, Choice, Figure, Folded, Page, Row, Section, Table
from stationcast.report.series import Series
from stationcast.report.trust import Evidence
from stationcast.run.findings import Findings
from stationcast.verify.scores import ALL, NOT_VERIFIED

_PRODUCTS = {
    "seasons": "Three-month seasons",
    "years": "Calendar years",
    "spi3": "Drought index",
    "spi6": "Drought index",
}
_HINDCASTS_DRAWN = 60


def outlook(findings: Findings) -> str:
    return outlook_page(findings).html()


def backtest(findings: Findings) -> str:
    return backtest_page(findings).html()


def outlook_page(findings: Findings) -> Page:
    labels, evidence = series.station_labels(findings), Evidence.of(findings)
    variables = trust.in_order(findings.outcome.table["variable"])
    table = findings.outcome.table.sort(
        pl.col("mean").is_null().all().over("station"),
        "station",
        pl.col("variable").cast(pl.Enum(variables)),
        "lead",
    )
    stations = (
        (labels[station], list(group))
        for station, group in groupby(series.each(findings, table), lambda one: one.station)
    )
    blocks: list[Block]
    if len(labels) == 1:
        blocks = _station(next(stations)[1])
    else:
        first = table.filter(lead=table["lead"].min())
        blocks = [
            *(_tally(findings, first.filter(variable=variable), evidence) for variable in variables),
            Section("All stations", overview.outlook(findings, first, labels)),
            Section("One station", [Choice("Station", ((label, _station(own)) for label, own in stations))]),
        ]
    blocks += [
        Section("How far to trust it", _trust(findings, evidence, len(labels))),
        *provenance.sections(findings),
    ]
    through = words.period(table["origin"][0], findings.freq, full=True)
    facts = [_step(findings), f"observations to {through}", _normals(table), f"model {table['model'][0]}"]
    return Page(f"Outlook for {_subject(labels)}", blocks, " · ".join(facts))


def backtest_page(findings: Findings) -> Page:
    labels, evidence, table = series.station_labels(findings), Evidence.of(findings), findings.outcome.table
    title = f"Backtest for {_subject(labels)}"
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
    facts = [_step(findings), f"hindcasts of {begins} to {ends}", words.listing(evidence.models)]
    return Page(title, [*blocks, *_fallbacks(table), *provenance.sections(findings)], " · ".join(facts))


def lead_table(one: Series) -> Table:
    """The numbers of a series that has an outlook, with a row for each lead."""
    form = words.number_format(max(row["q90"] - row["q10"] for row in one.issued))
    return Table([_lead(one, row, form) for row in one.rows], sortable=len(one.rows) > 24)


def _station(own: Sequence[Series]) -> list[Block]:
    answers: list[Block] = []
    for one in own:
        category = one.issued and words.lean(one.issued[0])
        ink = style.tercile_colours(one.variable)[category] if category else style.PALE
        answers.append(Answer(words.answer(one.rows, one.freq, one.product), words.name(one.variable), ink))
    return answers + [Section(words.title(one.variable), _detail(one)) for one in own if one.issued]


def _detail(one: Series) -> list[Block]:
    years = one.rows[0]["normals"]
    stamps = {"seasons": " A season stands at its first month."}.get(one.product.name, "")
    if one.product.is_spi:
        stamps = (
            f" Each value covers the {one.product.span} months to its date. Under -1 is a moderate drought."
        )
    figures = [
        Figure(
            charts.fan(one),
            f"The latest observations, then the outlook. The dashed line is the normal.{stamps}",
        )
    ]
    if years:
        caption = f"Chances of each third of the values of {years}. With nothing to go on, each would be 33%."
        figures.append(Figure(charts.terciles(one), caption))
    remarks = [
        f"Status: {status}." for status in dict.fromkeys(row["status"] for row in one.rows) if status != OK
    ]
    return [*remarks, Row(figures), lead_table(one)]


def _lead(one: Series, row: words.Record, form: str) -> dict[str, Any]:
    def between(low: str, high: str) -> Cell | None:
        return None if row[low] is None else Cell(f"{row[low]:{form}} to {row[high]:{form}}", row[low])

    cells = {
        "Period": one.when(row),
        "Expected": overview.amount(row["mean"], form),
        "80% range": between("q10", "q90"),
        "Normal": overview.amount(row["normal"], form),
    }
    if "tercile_low" in row:
        cells["Middle third"] = "too dry" if row["dry"] else between("tercile_low", "tercile_high")
    for key, side in words.sides(one.variable).items():
        cells[side.capitalize()] = overview.chance(None if row["dry"] else row[f"p_{key}"])
    if row.get("threshold") is not None:
        side = "under" if one.product.is_spi else "over"
        cells[f"{side.title()} {row['threshold']:g}"] = overview.chance(row[f"p_{side}"])
    return cells | {"Skill": overview.skill(row)}


def _tally(findings: Findings, first: pl.DataFrame, evidence: Evidence | None) -> Answer:
    """One variable's outlook over many stations in a sentence."""
    variable, product = first["variable"][0], findings.task.product
    kinds = Counter(map(overview.kind, first.iter_rows(named=True)))
    without = kinds.pop(overview.NO_OUTLOOK, 0)
    if not kinds:
        return Answer(f"No station has an outlook ({first['status'][0]}).", words.name(variable))
    when = words.period(first["time"][0], findings.freq, product, full=True)
    when = f"The {product.span}-month total to {when}" if product.is_spi else when
    total = words.count(kinds.total(), "station")
    leans = sorted(
        ((kinds[side], side) for side in words.sides(variable).values() if kinds[side]), reverse=True
    )
    claim = f"{when} has no clear lean at any of {total}"
    if leans:
        (most, side), *others = leans
        than = " than normal" * (side != "near normal")
        claim = f"{when} leans " + words.listing(
            [f"{side}{than} at {most:,} of {total}", *(f"{s} at {n:,}" for n, s in others)]
        )
    scored: pl.Series | list[str] = (
        evidence.pooled.filter(variable=variable, season=ALL, lead=first["lead"][0])["verdict"]
        if evidence
        else []
    )
    verdict = scored[0] if len(scored) else NOT_VERIFIED
    sentence = f"{claim}; {words.trust(verdict, product, 'over them all')}."
    if without:
        sentence += f" There is no outlook for {without:,} more."
    clear = leans and leans[0][0] > kinds.total() / 2
    return Answer(
        sentence, words.name(variable), overview.kind_colours(variable)[leans[0][1]] if clear else style.PALE
    )


def _trust(findings: Findings, evidence: Evidence | None, stations: int) -> list[Block]:
    if evidence is None:
        reason = (
            "The record is too short for hindcasts"
            if findings.options.get("verify")
            else "No hindcasts were made"
        )
        return [f"{reason}, so nothing shows whether this outlook is a better guide than climatology."]
    blocks: list[Block] = [trust.EXPLAINED + " These scores are of all stations together." * (stations > 1)]
    for variable in evidence.variables:
        detail = evidence.blocks(variable)
        shown = detail if variable == evidence.variables[0] else [Folded("Charts and scores", detail)]
        blocks.append(Section(words.name(variable), [evidence.summary(variable), *shown]))
    return blocks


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


def _subject(labels: Mapping[str, str]) -> str:
    return next(iter(labels.values())) if len(labels) == 1 else words.count(len(labels), "station")


def _step(findings: Findings) -> str:
    return _PRODUCTS.get(findings.task.product.name, f"{PERIOD_NAME[findings.freq].title()}s")


def _normals(table: pl.DataFrame) -> str:
    spans = table.drop_nulls("mean")["normals"].drop_nulls().unique().sort()
    if len(spans) > 2:
        return "normals named with each series"
    return f"normals {words.listing(spans.to_list())}" if len(spans) else "no normals"
