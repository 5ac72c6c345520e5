"""The default model."""

from dataclasses import dataclass

from stationcast.models.baselines import Persistence


@dataclass(frozen=True)
class Auto(Persistence):
    leads: int | None = None
