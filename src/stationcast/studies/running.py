"""`study`: a paper's whole protocol on one station's record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from stationcast import __version__
from stationcast.api.tasks import ModelLike
from stationcast.core.errors import InputError
from stationcast.core.forecast import OK
from stationcast.core.parallel import limit_jobs
from stationcast.readers.options import listed
from stationcast.run import folds as folding
from stationcast.run.settings import settings_of
from stationcast.run.task import Progress
from stationcast.studies import charts, choosing, delhi, jinan, scoring, weifang
from stationcast.studies.background import describing
from stationcast.studies.design import Exhibit, Experiment, Paper, Results, Setup
from stationcast.studies.fits import Fits, Training
from stationcast.studies.page import Reported, page
from stationcast.studies.predicting import Forecaster, trainings
from stationcast.studies.result import Study

PAPERS = {paper.name: paper for paper in (jinan.PAPER, weifang.PAPER, delhi.PAPER)}
MOST_RUNS = 100
_FITS = ".fits"


def study(
    paper: str,
    source: Any,
    output: str | Path | None = None,
    *,
    station: str | None = None,
    models: str | Sequence[str] = (),
    add: ModelLike | Sequence[ModelLike] = (),
    seeds: int = 1,
    repeats: int = 1,
    grid: bool = False,
    folds: int | None = None,
    scheme: str | Sequence[str] = (),
    all_variables: bool = False,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Study:
    """Run the protocol of 'jinan', 'weifang' or 'delhi', with baselines and tests beside the paper's models.

    output: a folder for the tables, figures and page. Fits are kept there as they end, and a later run takes
        up those that were made with the same data and settings.
    station: which of several stations to study.
    models: only these of the paper's, such as ['ANN', 'LSTM'].
    add: more models, by name or as objects, to score on the same test cases.
    seeds: how often each network is trained, with seeds from `seed` on.
    repeats: how many runs each network's time is averaged over.
    grid: add a grid search, chosen on the validation period.
    folds, scheme: cross-validate in this many folds, which are 'forward', 'blocked' or 'random'.
    all_variables: run the grid, the folds and the ANN comparisons on every variable, not just the first.
    settings: each model takes those that it has; 'LSTM.units' is for that model alone.
    Other keywords are those of `read`. `variables` replaces the paper's.
    """
    protocol = PAPERS.get(str(paper).lower())
    if protocol is None:
        raise InputError(f"There is no study {paper!r}. Choose from: {', '.join(PAPERS)}.")
    for name, count in (("seeds", seeds), ("repeats", repeats)):
        if not 1 <= count <= MOST_RUNS:
            raise InputError(f"{name} is {count}. Give 1 to {MOST_RUNS}.")
    if output and Path(output).is_file():
        raise InputError(f"{output} is a file. Name a folder for the study.")
    folds, schemes = _folding(protocol, grid, folds, list(dict.fromkeys(listed(scheme))))
    chosen, added = choosing.models(protocol, models, add, settings or {})
    observations, series, notes = choosing.series(protocol, source, station, reading)
    setup = Setup(series, chosen, added, grid, folds, schemes, all_variables, seed)
    facts = {
        "stationcast": __version__,
        "paper": protocol.name,
        "station": series[0].stations[0],
        "seeds": list(range(seed, seed + seeds)),
        "changed settings": dict(settings or {}),
        "inputs": observations.inputs,
        "models": {spec.name: settings_of(spec.model) for spec in chosen + added},
    }
    fits = Fits(Path(output) / _FITS if output else None)
    with limit_jobs(jobs), TemporaryDirectory() as scratch:
        drawn = Path(scratch) if output else None
        result = _run(protocol, setup, seeds, repeats, fits, drawn, notes, facts, progress)
        if output:
            result.save(output, drawn)
    return result


def _folding(paper: Paper, grid: bool, folds: int | None, schemes: list[str]) -> tuple[int, Sequence[str]]:
    if not paper.schemes and (grid or folds or schemes):
        raise InputError(
            f"The {paper.name} study has no grid search or cross-validation. `stationcast tune` runs both."
        )
    folds = paper.folds if folds is None else folds
    if schemes and not folds:
        raise InputError("--scheme says what form the folds take. Add --folds, such as --folds 10.")
    for scheme in (schemes or paper.schemes) if folds else ():
        folding.check(folds, scheme)
    return folds, schemes or paper.schemes


def _run(
    paper: Paper,
    setup: Setup,
    seeds: int,
    repeats: int,
    fits: Fits,
    drawn: Path | None,
    notes: list[str],
    facts: dict[str, Any],
    progress: Progress | None,
) -> Study:
    experiments = paper.experiments(setup)
    forecaster = Forecaster(experiments, range(setup.seed, setup.seed + seeds))
    timed = [one for _, one in trainings(experiments[0].trials[0], range(setup.seed, setup.seed + repeats))]
    with describing(paper, setup, charts.record(experiments[0].trials), drawn) as described:
        forecaster.prepare(fits, timed, progress)
        record = described()

    reported = [_report(paper, one, forecaster, main=one is experiments[0]) for one in experiments]
    times = [_run_times(timed, forecaster)] if timed else []
    tables = {one.experiment.name: one.results.scores for one in reported}
    for name in ("comparisons", "predictions"):
        tables[name] = pl.concat(_of_experiment(one, getattr(one.results, name)) for one in reported)
    trained = [one for one in reported if charts.losses in one.experiment.figures and len(one.results.losses)]
    if trained:
        tables["losses"] = pl.concat(_of_experiment(one, one.results.losses) for one in trained)
    figures = {}
    for exhibit in (*record, *(exhibit for one in reported for exhibit in one.exhibits), *times):
        if isinstance(exhibit.content, pl.DataFrame):
            tables[exhibit.name] = exhibit.content
        else:
            figures[exhibit.stem] = exhibit.content

    notes = notes + _remarks(reported)
    if fits.resumed:
        notes.append(
            f"Resumed: {len(fits.resumed)} of {len(forecaster.fitted)} fits were there from an earlier run."
        )
    shown = {
        name.capitalize(): facts[name] or "none" for name in ("stationcast", "seeds", "changed settings")
    }
    sheet = page(paper, facts["station"], reported, record, times, notes, shown | facts["inputs"])
    return Study(reported[0].results.scores, tables, figures, notes, facts, sheet)


def _report(paper: Paper, experiment: Experiment, forecaster: Forecaster, main: bool) -> Reported:
    predictions, exhibits = forecaster.predictions(experiment), []
    if experiment.grid:
        candidates, predictions = scoring.choose(predictions, experiment.grid)
        formats = dict.fromkeys(candidates.columns, "") | {"validation_rmse": ".3f"}
        exhibits.append(Exhibit("grid", "Every candidate, in the validation period.", candidates, formats))
    predictions = scoring.shared_cases(predictions)
    pooled = scoring.with_all_folds(predictions)
    comparisons = scoring.compare(pooled)
    scores = scoring.scores(pooled, comparisons, paper.name)
    results = Results(predictions, scores, comparisons, forecaster.losses(experiment))
    for draw in experiment.figures:
        exhibits += [
            one if main else replace(one, name=f"{experiment.name}_{one.name}") for one in draw(results)
        ]
    return Reported(experiment, results, exhibits)


def _of_experiment(reported: Reported, table: pl.DataFrame) -> pl.DataFrame:
    return table.select(pl.lit(reported.experiment.name).alias("experiment"), pl.all())


def _run_times(timed: Sequence[Training], forecaster: Forecaster) -> Exhibit:
    runs = []
    for training in timed:
        params = forecaster.fitted[training.key].params
        runs.append(
            (
                training.series.variables[0],
                training.spec.name,
                params["weights"].shape[1],
                params["seconds"][0],
            )
        )
    table = (
        pl.DataFrame(runs, ["variable", "model", "weights", "seconds"], orient="row")
        .group_by("variable", "model", maintain_order=True)
        .agg(
            pl.col("weights").first(),
            runs=pl.len(),
            seconds=pl.col("seconds").mean(),
            seconds_sd=pl.col("seconds").std(),
        )
    )
    caption = "Seconds to train each network on one core of this machine, without compiling."
    return Exhibit(
        "run_times",
        caption,
        table,
        dict.fromkeys(table.columns, "") | {"seconds": ".2f", "seconds_sd": ".2f"},
    )


def _remarks(reported: Sequence[Reported]) -> list[str]:
    """One line for each way in which models failed or fell back."""
    rows = pl.concat(one.results.scores.select("variable", "model", "status") for one in reported)
    grouped = rows.filter(pl.col("status") != OK).group_by("status", maintain_order=True)
    return [
        f"{', '.join(models)} on {', '.join(variables)}: {status}."
        for status, models, variables in grouped.agg(
            pl.col("model", "variable").unique(maintain_order=True)
        ).rows()
    ]
