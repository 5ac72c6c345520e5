"""Every analysis of a panel, as long tables that begin with station and variable."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from stationcast.analysis import breaks, correlation, normals, stationarity, trends, wavelet
from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR
from stationcast.core.climatology import mean_of
from stationcast.core.panel import SERIES, Panel, coverage, key_table
from stationcast.core.parallel import pmap
from stationcast.core.variables import describe

BREAK_LEVEL = 0.01
"""Stricter than the usual 5%, because a warning is acted on and a file holds many series."""
_WORTH_A_PROCESS = 500_000  # values
MOST_CROSSED = 24
"""Lag correlations cross at most this many variables of a station with each other."""


def all_tables(panel: Panel, monthly: Panel, reference: np.ndarray) -> dict[str, pl.DataFrame]:
    """`monthly` has the panel's rows as months, and `reference` [series, 2] the years of their normals."""
    found = normals.normals(monthly, reference)
    expected = normals.expected(panel, found)
    anomalies = panel.values - expected
    shares = np.array_split(np.arange(len(panel)), min(panel.values.size // _WORTH_A_PROCESS + 1, len(panel)))
    parts = list(
        pmap(_of_each_series, [(panel.take(rows), monthly.take(rows), anomalies[rows]) for rows in shares])
    )
    return {
        "normals": normals_table(monthly, found),
        "anomalies": anomalies_table(panel, expected),
        "annual": annual_table(monthly),
        **{name: pl.concat(part[name] for part in parts) for name in parts[0]},
        "breaks": breaks_table(monthly),
        "autocorrelation": autocorrelation_table(panel, anomalies),
        "lag_correlations": lag_correlations_table(panel, anomalies),
        "missing": missing_table(panel),
    }


def _of_each_series(share: tuple[Panel, Panel, np.ndarray]) -> dict[str, pl.DataFrame]:
    """The slow tables, in which no series needs another."""
    panel, monthly, anomalies = share
    peaks, spectra = wavelet_tables(panel)
    return {
        "trends": trends_table(monthly),
        "periods": peaks,
        "wavelet": spectra,
        "stl": stl_table(panel),
        "adf": adf_table(panel, anomalies),
    }


def normals_table(monthly: Panel, found: normals.Normals) -> pl.DataFrame:
    return _long(
        monthly,
        month=np.arange(1, 13),
        normal=found.mean,
        sd=found.sd,
        years=found.years,
        first_year=found.reference[:, :1],
        last_year=found.reference[:, 1:],
    )


def anomalies_table(panel: Panel, normal: np.ndarray) -> pl.DataFrame:
    return _by_time(panel, value=panel.values, normal=normal, anomaly=panel.values - normal)


def annual_table(monthly: Panel) -> pl.DataFrame:
    """Complete years only."""
    years, values = normals.annual(monthly)
    return _long(monthly, ~np.isnan(values), year=years, value=values)


def trends_table(monthly: Panel) -> pl.DataFrame:
    """The fields of `trends.Trend`, with slopes in `units` per decade."""
    units = [describe(variable).units for variable in monthly.variables]
    found = [trends.trend(values)._asdict() for values in normals.annual(monthly)[1]]
    return _by_series(monthly, found, years=pl.Int64).insert_column(2, pl.Series("units", units))


def breaks_table(monthly: Panel) -> pl.DataFrame:
    """Each series' likeliest step, tested against its `neighbours` where it has any."""
    years, values = normals.by_year(monthly)
    anomalies = (values - mean_of(values.swapaxes(1, 2))[:, None]).reshape(len(monthly), -1)
    neighbours = np.zeros(len(monthly), int)
    variables = np.array(monthly.variables)
    for variable in set(monthly.variables):
        rows = variables == variable
        anomalies[rows], neighbours[rows] = breaks.against_neighbours(anomalies[rows])
    found = _by_series(monthly, [breaks.largest_break(row)._asdict() for row in anomalies], month=pl.Int64)
    return found.select(
        *SERIES,
        pl.date(int(years[0]) + pl.col("month") // 12, pl.col("month") % 12 + 1, 1).alias("time"),
        "shift",
        "statistic",
        "p",
        neighbours=neighbours,
        warning=(pl.col("p") <= BREAK_LEVEL).fill_null(False),
    )


def wavelet_tables(panel: Panel) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each series' dominant period, and its wavelet variance by period with the 95% level of red noise."""

    def one(values: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
        found = wavelet.morlet(values)
        if found is None:
            return {"period": None, "significant": None}, np.empty((4, 0))
        period, significant = found.peak()
        spectrum = np.array([found.periods, found.variance, found.red_noise, found.variance_level()])
        return {"period": period, "significant": significant}, spectrum

    peaks, spectra = zip(*pmap(one, list(panel.values), threads=True), strict=True)
    rows = np.repeat(np.arange(len(panel)), [spectrum.shape[1] for spectrum in spectra])
    columns = dict(zip(("period", "variance", "red_noise", "level_95"), np.hstack(spectra), strict=True))
    return _by_series(panel, list(peaks), significant=pl.Boolean), _rows(panel, rows, columns)


def stl_table(panel: Panel) -> pl.DataFrame:
    parts = np.array([stationarity.stl(values, int(PER_YEAR[panel.freq])) for values in panel.values])
    found = _by_time(panel, value=panel.values, trend=parts[:, 0], season=parts[:, 1], remainder=parts[:, 2])
    return found.drop_nulls("trend")


def adf_table(panel: Panel, anomalies: np.ndarray) -> pl.DataFrame:
    """Two rows a series: the test `of` its values, and that of its anomalies."""
    return pl.concat(
        _by_series(
            panel, [stationarity.adf(row)._asdict() for row in rows], lags=pl.Int64, observations=pl.Int64
        ).insert_column(2, pl.lit(name).alias("of"))
        for name, rows in (("values", panel.values), ("anomalies", anomalies))
    ).sort(SERIES, maintain_order=True)


def autocorrelation_table(panel: Panel, anomalies: np.ndarray, lags: int = 36) -> pl.DataFrame:
    """White noise stays within plus or minus `level_95` at 19 lags in 20."""
    return _long(
        panel,
        lag=np.arange(1, lags + 1),
        values=correlation.autocorrelation(panel.values, lags)[:, 1:],
        anomalies=correlation.autocorrelation(anomalies, lags)[:, 1:],
        level_95=1.96 / np.sqrt(np.maximum(panel.counts[:, None], 1)),
    )


def lag_correlations_table(panel: Panel, anomalies: np.ndarray, lags: int = 12) -> pl.DataFrame:
    """Each variable against each `leading` one of its station, `lag` steps earlier. p is for anomalies."""
    memory = np.nan_to_num(correlation.autocorrelation(anomalies, 1)[:, 1])
    parts = []
    for _, members in groupby(range(len(panel)), panel.stations.__getitem__):
        station = np.array(list(members))
        for rows in [station] if len(station) <= MOST_CROSSED else station[:, None]:
            later, leading, lag = np.meshgrid(rows, rows, np.arange(lags + 1), indexing="ij")
            of_values = correlation.lag_correlations(panel.values[rows], lags)[0]
            parts.append(
                np.reshape(
                    [later, leading, lag, of_values, *correlation.lag_correlations(anomalies[rows], lags)],
                    (6, -1),
                )
            )
    found = np.hstack(parts)
    found = found[:, (found[0] != found[1]) | (found[2] > 0)]
    later, leading, lag, pairs = found[[0, 1, 2, 5]].astype(int)
    # A series against its own past is tested against white noise, since its memory is what is asked about.
    p = correlation.correlation_p(
        found[4], pairs, np.where(later == leading, 0, memory[later] * memory[leading])
    )
    columns = {"lag": lag, "values": found[3], "anomalies": found[4], "pairs": pairs, "p": p}
    return _rows(panel, later, columns).insert_column(
        2, key_table(panel)["variable"][leading].alias("leading")
    )


def missing_table(panel: Panel) -> pl.DataFrame:
    """The periods that each year has within the input's span, and how many of them each series lacks."""
    years, periods, observed = panel.counts_by_year()
    return _long(panel, year=years, periods=periods, missing=periods - observed)


def summary_table(panel: Panel, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """One row a series: its extent, and its main figures from the other tables."""
    missing = 100 * pl.col("missing") / (pl.col("observed") + pl.col("missing"))
    return key_table(panel).with_columns(
        tables["trends"]["units"],
        *coverage(panel).select("first", "last", values="observed", missing_percent=missing),
        *tables["trends"].select("slope", "slope_low", "slope_high", "p", "sen_slope", "mann_kendall_p"),
        *tables["periods"].select("period", period_significant="significant"),
        *tables["adf"].filter(of="anomalies").select(adf_p="p"),
        *tables["breaks"].select(
            break_time=pl.when("warning").then("time"), break_shift=pl.when("warning").then("shift")
        ),
    )


def _rows(panel: Panel, rows: np.ndarray, columns: Mapping[str, np.ndarray]) -> pl.DataFrame:
    return key_table(panel)[rows].hstack(pl.DataFrame(dict(columns), nan_to_null=True))


def _long(panel: Panel, keep: np.ndarray | None = None, /, **columns: np.ndarray) -> pl.DataFrame:
    """A row for each cell of arrays that broadcast to [series, n], or for those to `keep`."""
    rows, *arrays = np.broadcast_arrays(np.arange(len(panel))[:, None], *columns.values())
    keep = np.ones(rows.shape, bool) if keep is None else keep
    return _rows(panel, rows[keep], {name: array[keep] for name, array in zip(columns, arrays, strict=True)})


def _by_time(panel: Panel, **columns: np.ndarray) -> pl.DataFrame:
    return _long(panel, ~np.isnan(panel.values), time=calendar.dates(panel.periods, panel.freq), **columns)


def _by_series(panel: Panel, records: list[dict[str, Any]], **types: Any) -> pl.DataFrame:
    """One record a series. Columns are floats unless `types` says otherwise."""
    found = pl.DataFrame(records, schema=dict.fromkeys(records[0], pl.Float64) | types, strict=False)
    return key_table(panel).hstack(found.fill_nan(None))
