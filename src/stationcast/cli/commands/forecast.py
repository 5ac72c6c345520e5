from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stationcast.cli import options
from stationcast.cli.reading import reads_files, show_notes
from stationcast.core.errors import InputError


@reads_files
def forecast(
    reading: dict[str, Any],
    files: Annotated[list[str] | None, Argument(help="Station files, folders or a store.")] = None,
    example: Annotated[
        bool, Option("--example", help="Use NOAA's record for Clemson, South Carolina.")
    ] = False,
    horizon: options.Horizon = None,
    model: options.ModelName = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the table: .csv, .parquet or .nc.")
    ] = None,
    report: Annotated[Path | None, Option(help="Write a report: one HTML file.")] = None,
    verify: Annotated[bool, Option(help="Score the method on past-only hindcasts.")] = True,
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
    """Print an outlook, with the skill that the method has shown."""
    if bool(files) == example:
        raise InputError("Give either a station file or --example.")
    from stationcast.api import forecasting
    from stationcast.api import reading as readers
    from stationcast.api.result import check_output
    from stationcast.cli import display

    if output:
        check_output(output)
    options.keep_inputs([*(files or ()), *(predictors or ()), load], output, report)
    with options.progress_bar("Verifying") as progress:
        result = forecasting.forecast(
            readers.example() if example else files,
            horizon=horizon,
            model=model,
            settings=options.settings(changes, window),
            load=load,
            verify=verify,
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
    if report:
        result.report(report)
    if output:
        result.write(output)
    show_notes(result.notes)
    print(*display.outlook(result), sep="\n")
