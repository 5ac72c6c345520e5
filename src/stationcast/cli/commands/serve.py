"""stationcast serve"""

from typing import Annotated, Literal

from typer import Argument, Option

from stationcast.core.errors import require


def serve(
    source: Annotated[str | None, Argument(help="A station file, a folder or a store to start with.")] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    token: Annotated[
        str | None, Option(envvar="STATIONCAST_TOKEN", help="A secret that clients must send.")
    ] = None,
    max_upload: Annotated[int, Option(min=1, metavar="MB", help="The largest upload.")] = 200,
    create: Annotated[bool, Option("--create", help="Make SOURCE a store if it is not one yet.")] = False,
    model: Annotated[str | None, Option(help="The model of a store's forecasts. [default: auto]")] = None,
    freq: Annotated[
        Literal["monthly", "daily"] | None, Option(help="The step of a store's forecasts. [default: monthly]")
    ] = None,
) -> None:
    """Run the web app and its JSON API."""
    require("web", "The web app")
    from stationcast.web import server

    server.serve(
        source,
        host=host,
        port=port,
        token=token,
        upload_megabytes=max_upload,
        create=create,
        model=model,
        freq=freq,
    )
