"""The report of an outlook: the answer, the detail, how far to trust it, and the data."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import polars as pl

from stationcast.core.forecast import OK
from stationcast.report import overview, provenance, series, style, trust, words
from stationcast.report.charts import outlook as charts
from stationcast.report.pages import Answer, Block, Cell, Choice, Figure, Folded, Page, Row, Section, Table
from stationcast.report.series import Series
from stationcast.report.trust import Evidence
from stationcast.run.findings import Findings
from stationcast.verify.scores import ALL, NOT_VERIFIED


def page(findings: Findings) -> Page:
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
    facts = [
        words.step(findings.task.product, findings.freq),
        f"observations to {through}",
        _normals(table),
        f"model {table['model'][0]}",
    ]
    return Page(f"Outlook for {words.subject(labels)}", blocks, " · ".join(facts))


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


def _normals(table: pl.DataFrame) -> str:
    spans = table.drop_nulls("mean")["normals"].drop_nulls().unique().sort()
    if len(spans) > 2:
        return "normals named with each series"
    return f"normals {words.listing(spans.to_list())}" if len(spans) else "no normals"
