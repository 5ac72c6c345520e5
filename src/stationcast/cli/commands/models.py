"""stationcast models"""

from typing import Annotated

from typer import Argument


def models(name: Annotated[str | None, Argument(help="Show this model's settings.")] = None) -> None:
    """List the models, or the settings of one."""
    from stationcast.run import catalogue
    from stationcast.run.settings import settings_of

    if name:
        for setting, value in settings_of(catalogue.model(name).model).items():
            print(f"{setting} = {value}")
        return
    wrappers = {f"{wrapper}+MODEL": entry for wrapper, entry in catalogue.WRAPPERS.items()}
    for listed, entry in (catalogue.CATALOGUE | wrappers).items():
        missing = "" if entry.usable else f" (needs the '{entry.extra}' extra)"
        print(f"{listed:<21} {entry.summary}{missing}")
    print("\nChange a setting with --set KEY=VALUE; `stationcast models NAME` lists them.")
