"""The page of a study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from stationcast.core.forecast import OK
from stationcast.report import words
from stationcast.report.pages import Answer, Block, Bullets, Facts, Figure, Folded, Page, Section, Table
from stationcast.run.tuning import ALL_FOLDS
from stationcast.studies.design import BASELINES, TEST, Exhibit, Experiment, Paper, Results
from stationcast.studies.scoring import ALIKE, BETTER, ONE_ORIGIN, WORSE

_MEASURES = {
    "r": ("R", ".3f"),
    "rmse": ("RMSE", ".2f"),
    "mae": ("MAE", ".2f"),
    "mape": ("MAPE (%)", ".1f"),
    "r2": ("R²", ".3f"),
}
_HOW_TO_READ = (
    "Most of a high R is the seasonal cycle, which climatology has too. Compare each model with that row.",
    "Climatology is the mean of the same time of year in the 30 years before. Persistence adds the last "
    "anomaly, damped, to the yearly cycle. auto is stationcast's default model. All three use only the past, "
    "in every period, and are refitted as in a backtest; the other models are fitted once.",
    "Gain is the percentage by which RMSE is lower than climatology's. p is from a paired two-sided test on "
    "blocks of time. About one difference in twenty passes it by chance.",
    "The papers' figures are for their own stations and years. They are for comparison, and not targets.",
)


@dataclass(frozen=True, eq=False)
class Reported:
    """An experiment with all that came of it."""

    experiment: Experiment
    results: Results
    exhibits: Sequence[Exhibit]


def headlines(scores: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """The scores that judge the models, under a heading for each variable and task."""
    judged = scores.filter(pl.col("period").is_in([TEST, ALL_FOLDS]))
    return ((_heading(rows), rows) for rows in judged.partition_by("task", "variable"))


def page(
    paper: Paper,
    station: str,
    reported: Sequence[Reported],
    record: Sequence[Exhibit],
    closing: Sequence[Exhibit],
    notes: Sequence[str],
    facts: Mapping[str, object],
) -> Page:
    main = reported[0].results
    answers = [_answer(rows, main.comparisons) for _, rows in headlines(main.scores)]
    return Page(
        f"The {paper.name.title()} study at {station}",
        [
            Section("What was found", [*answers, Folded("How to read the scores", [Bullets(_HOW_TO_READ)])]),
            Section("The record", _blocks(record)),
            *(_section(one, paper.measures) for one in reported),
            *([Section("Run times", _blocks(closing))] if closing else []),
            Section("How this was made", [Bullets(notes), Facts(facts)]),
        ],
        f"After {paper.source}",
    )


def _heading(rows: pl.DataFrame) -> str:
    one = rows.row(0, named=True)
    form = "%Y-%m" if one["first"].day == one["last"].day == 1 else "%Y-%m-%d"
    span = f"{one['first']:{form}} to {one['last']:{form}}"
    return f"{words.title(one['variable'])}, {one['task']}: {one['period']}, {span}"


def _answer(rows: pl.DataFrame, comparisons: pl.DataFrame) -> Answer:
    task, variable = rows.select("task", "variable").row(0)
    label = f"{words.name(variable)}, {task}"
    own = rows.filter(~pl.col("model").is_in(BASELINES)).drop_nulls("rmse").sort("rmse")
    baselines = rows.filter(pl.col("model").is_in(BASELINES)).select("model", "rmse").drop_nulls()
    if own.is_empty() or baselines.is_empty():
        return Answer("No model could be compared with climatology.", label)
    best = f"{own['rmse'][0]:.2f} {words.units(variable)}".strip()
    others = ", ".join(f"{name} {rmse:.2f}" for name, rmse in baselines.rows())
    text = f"Of the models, {own['model'][0]} has the lowest test RMSE: {best} ({others}). "
    better, worse, alike = (own["verdict"].to_list().count(verdict) for verdict in (BETTER, WORSE, ALIKE))
    if not better + worse + alike:
        cause = "One origin is too few" if ONE_ORIGIN in own["verdict"] else "The test period is too short"
        return Answer(f"{text}{cause} to tell a difference from chance.", label)
    text += f"Significantly better than climatology: {better} of {len(own)}. Significantly worse: {worse}."
    pairs = comparisons.filter(
        pl.all_horizontal(~pl.col("model", "other").is_in(BASELINES)),
        task=task,
        variable=variable,
        period=TEST,
    )
    if len(pairs):
        text += f" Pairs that differ significantly: {(pairs['verdict'] != ALIKE).sum()} of {len(pairs)}."
    return Answer(text, label)


def _section(reported: Reported, measures: Sequence[str]) -> Section:
    scores = reported.results.scores
    blocks: list[Block] = [reported.experiment.caption]
    blocks += [_scores(rows, measures) for _, rows in headlines(scores)]
    rest = scores.filter(~pl.col("period").is_in([TEST, ALL_FOLDS])).partition_by(
        "task", "variable", "period"
    )
    if rest:
        blocks.append(Folded("The other periods", [_scores(rows, measures) for rows in rest]))
    return Section(reported.experiment.title, blocks + _blocks(reported.exhibits))


def _scores(rows: pl.DataFrame, measures: Sequence[str]) -> Section:
    columns = {"model": ("Model", "")}
    for measure in measures:
        title, form = columns[measure] = _MEASURES[measure]
        if measure == "rmse":
            columns["rmse_sd"] = "Seeds' sd", form
        columns[f"paper_{measure}"] = f"Paper's {title}", form
    columns |= {"rmse_skill": ("Gain (%)", "+z.1f"), "p_value": ("p", ".3f"), "verdict": ("Verdict", "")}
    if (rows["status"] != OK).any():
        columns["status"] = "Status", ""
    filled = {name: column for name, column in columns.items() if name in rows.columns and rows[name].count()}
    caption = f"{rows['n'].max()!s} cases. Gain, p and verdict are against climatology."
    if "mape" in measures and rows["mape_note"][0]:
        caption += f" MAPE is {rows['mape_note'][0]}."
    shown = rows.select(pl.col(name).alias(title) for name, (title, _) in filled.items())
    return Section(_heading(rows), [Table(shown, caption, dict(filled.values()))])


def _blocks(exhibits: Sequence[Exhibit]) -> list[Block]:
    blocks: list[Block] = []
    for exhibit in exhibits:
        if not isinstance(exhibit.content, pl.DataFrame):
            blocks.append(Figure(exhibit.content, exhibit.caption))
        elif exhibit.formats:
            # A fit that failed has only its reason.
            shown = [name for name in (*exhibit.formats, "failure") if name in exhibit.content.columns]
            blocks.append(Table(exhibit.content.select(shown), exhibit.caption, exhibit.formats))
    return blocks
