from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stationcast.cli import options
from stationcast.cli.reading import reads_files, show_notes


@reads_files
def backtest(
    reading: dict[str, Any],
    files: Annotated[list[str], Argument(help="Station files, folders or a store.")],
    output: Annotated[
        Path, Option("--output", "-o", file_okay=False, help="Folder for hindcasts, scores and the report.")
    ],
    models: Annotated[str, Option("--models", "--model", metavar="A,B", help="[default: auto]")] = "",
    start: Annotated[str | None, Option(metavar="YYYY-MM", help="The first period forecast.")] = None,
    end: Annotated[str | None, Option(metavar="YYYY-MM", help="The last period forecast at lead 1.")] = None,
    horizon: options.Horizon = None,
    every: Annotated[int, Option(min=1, help="Periods between origins.")] = 1,
    refit_every: Annotated[
        int | None, Option(min=1, help="Periods between fits. [default: a year, or more for slow models]")
    ] = None,
    product: options.ProductName = "periods",
    normals: options.Normals = None,
    thresholds: options.Thresholds = None,
    predictors: options.PredictorFiles = None,
    predictor_delay: options.PredictorDelay = None,
    changes: options.Set = None,
    window: options.Window = None,
    load: options.Load = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    engine: options.Engine = "local",
    master: options.Master = None,
) -> None:
    """Compare models on past-only hindcasts from rolling origins."""
    from stationcast.api import backtesting
    from stationcast.cli import display

    with options.progress_bar("Hindcasting") as progress:
        result = backtesting.backtest(
            files,
            models=models,
            start=start,
            end=end,
            horizon=horizon,
            every=every,
            refit_every=refit_every,
            settings=options.settings(changes, window),
            load=load,
            product=product,
            normals=normals,
            thresholds=options.thresholds(thresholds),
            predictors=predictors,
            predictor_delay=predictor_delay,
            seed=seed,
            jobs=jobs,
            engine=engine,
            master=master,
            progress=progress,
            **reading,
        )
    result.save(output)
    show_notes(result.notes)
    print(*display.backtest(result), sep="\n")
    print(f"Hindcasts, scores and report.html are in {output}.")
