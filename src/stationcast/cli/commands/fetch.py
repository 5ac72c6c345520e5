"""stationcast fetch"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stationcast.cli.text import lines, show_notes


def fetch(
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME", help="Station ids or names, or indices such as nino34, dmi, pdo, nao."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The folder to download into.")] = Path(),
    search: Annotated[str | None, Option(metavar="WORDS", help="List the stations with this name.")] = None,
    near: Annotated[str | None, Option(metavar="LAT,LON", help="List the nearest stations.")] = None,
    count: Annotated[int, Option(min=1, help="The most stations to list.")] = 10,
    cache: Annotated[Path | None, Option(help="Where copies are kept for a day.")] = None,
    mirror: Annotated[str | None, Option(metavar="URL", help="A server with NOAA's paths.")] = None,
    timeout: Annotated[float, Option(help="Seconds of silence after which a try fails.")] = 30,
) -> None:
    """Find and download NOAA's GHCN-Daily stations and climate indices."""
    from stationcast.api import fetching

    found = fetching.fetch(
        names or (),
        output,
        search=search,
        near=near,
        count=count,
        cache=cache,
        mirror=mirror,
        timeout=timeout,
    )
    show_notes(found.notes)
    formats = {"station": "", "name": "", "lat": ".3f", "lon": ".3f"} | ({"km": ".1f"} if near else {})
    print("\n".join(map(str, found.paths or lines(found.table, formats))))
