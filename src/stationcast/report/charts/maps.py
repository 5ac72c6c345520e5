"""Stations as coloured dots on the outline of the land, which needs no tiles from the internet."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np
import polars as pl

from stationcast.report import style
from stationcast.report.style import Chart, colour, layer, number, tip

_ASPECT = 2.2
_LEAST_HEIGHT = 3.0  # degrees; the outline is too coarse for a closer view
_STEPS = 700  # across the map; finer detail than this cannot be seen
_PER_DEGREE = 50


def stations(dots: pl.DataFrame, colours: Mapping[str, str]) -> Chart:
    """`dots` has lat, lon, `kind` (a key of `colours`) and `choose`, the station's label in the menu."""
    lat, lon = dots["lat"].to_numpy(), (dots["lon"].to_numpy() + 180) % 360 - 180
    if np.ptp(lon % 360) < 180 < np.ptp(lon):  # a network across the date line
        lon = lon % 360
    centre = np.array([lon.min() + lon.max(), lat.min() + lat.max()]) / 2
    # Equirectangular, and true to scale at the middle latitude.
    stretch = np.array([max(np.cos(np.radians(centre[1])), 0.2), 1])
    height = 1.15 * max(np.ptp(lat), np.ptp(lon) * stretch[0] / _ASPECT, _LEAST_HEIGHT)
    half = np.array([_ASPECT, 1]) * _STEPS / _ASPECT / 2
    scale = stretch * 2 * half[1] / height
    x, y = ((np.column_stack([lon, lat]) - centre) * scale).round(1).T
    corners = (half * [[-1, -1], [-1, 1], [1, 1], [1, -1], [-1, -1]]).tolist()
    dot = layer(
        "circle",
        {
            "size": 130 if len(dots) < 60 else 45,
            "opacity": 1,
            "stroke": style.INK,
            "strokeWidth": 0.5,
            "cursor": "pointer",
        },
        longitude=number("x"),
        latitude=number("y"),
        color=colour("kind", {kind: ink for kind, ink in colours.items() if kind in dots["kind"]}),
        tooltip=[tip("choose", "station"), tip("kind", "shows")],
    )
    return {
        "usermeta": {"aspect": _ASPECT},
        "projection": {"type": "identity", "reflectY": True},
        "layer": [
            _shape([corners], "#dcebf5"),
            _shape(_land(centre, scale, half), "#fbfaf6"),
            {"data": style.data(dots.select("choose", "kind", x=x, y=y)), **dot},
        ],
    }


def _shape(rings: list, fill: str) -> Chart:
    feature = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": rings}}
    return {"data": {"values": [feature]}, **layer("geoshape", {"fill": fill, "stroke": None})}


def _land(centre: np.ndarray, scale: np.ndarray, half: np.ndarray) -> list:
    """Rings in the map's units. Points outside are moved to its edge, which keeps the fill inside."""
    ring, lon, lat = _outlines().to_numpy().T
    starts = np.flatnonzero(np.diff(ring, prepend=-1))
    rings = []
    for turn in (-360, 0, 360):
        degrees = np.column_stack([lon, lat]) / _PER_DEGREE + [turn, 0]
        points = np.rint(((degrees - centre) * scale).clip(-half, half)).astype(int)
        sizes = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
        for outline, size in zip(np.split(points, starts[1:]), sizes.min(axis=1), strict=True):
            if size > 1:
                moved = outline[np.r_[True, np.diff(outline, axis=0).any(axis=1)]]
                rings.append([*moved.tolist(), moved[0].tolist()])
    return rings


@cache
def _outlines() -> pl.DataFrame:
    return pl.read_parquet(
        files("stationcast.report").joinpath("assets", "vendor", "land.parquet").read_bytes()
    )
