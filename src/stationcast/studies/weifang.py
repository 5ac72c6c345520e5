"""Eight networks on four monthly variables, after their trends, cycles and lag correlations."""

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.report import words
from stationcast.report.charts import analysis as analysis_charts
from stationcast.report.style import Chart
from stationcast.studies import charts, monthly
from stationcast.studies.design import Exhibit, Experiment, Paper, Setup, joined

_PUBLISHED_SLOPES = {"tmean": 0.293, "tmin": 0.344, "tmax": 0.147, "precip": 6.39}
_PUBLISHED_PEAK = 11.0
_LAGS = 12


def _experiments(setup: Setup) -> list[Experiment]:
    return [monthly.comparison(setup, charts.together, charts.apart), *monthly.extras(setup)]


def _describe(setup: Setup) -> list[Exhibit]:
    from stationcast.analysis import normals, tables  # SciPy's statistics take a second to import
    from stationcast.analysis.wavelet import morlet
    from stationcast.report.analysis_page import CAPTIONS

    panel = joined(setup.series)
    every_year = np.tile(calendar.calendar_years([panel.start, panel.end], "monthly"), (len(panel), 1))
    anomalies = panel.values - normals.expected(panel, normals.normals(panel, every_year))
    annual, trends = tables.annual_table(panel), tables.trends_table(panel)
    periods, spectra = tables.wavelet_tables(panel)
    memory = tables.autocorrelation_table(panel, anomalies, _LAGS)

    drawn: dict[str, list[tuple[str, Chart]]] = {"trends": [], "wavelet": [], "lag_correlations": []}
    for series in setup.series:
        (variable,) = series.variables
        title = words.name(variable)
        if len(years := annual.filter(variable=variable)):
            trend = trends.filter(variable=variable).row(0, named=True)
            drawn["trends"].append((title, analysis_charts.annual(years, trend)))
        if transform := morlet(series.values[0]):
            drawn["wavelet"].append((title, analysis_charts.wavelet(transform, series.start, "monthly")))
        if (lags := memory.filter(variable=variable))["values"].count():
            drawn["lag_correlations"].append((title, analysis_charts.autocorrelation(lags, "monthly")))

    def figure(name: str, caption: str) -> list[Exhibit]:
        return [Exhibit(name, caption, analysis_charts.abreast(drawn[name]))] if drawn[name] else []

    slope = pl.col("variable").replace_strict(_PUBLISHED_SLOPES, default=None, return_dtype=pl.Float64)
    slopes = dict.fromkeys(("slope", "slope_low", "slope_high", "sen_slope", "paper_slope"), "+.3g")
    return [
        Exhibit(
            "trends",
            "Trends of the annual values, per decade, with their 95% interval.",
            trends.drop("station").with_columns(paper_slope=slope),
            {"variable": "", "units": "", **slopes, "p": ".3f", "mann_kendall_p": ".3f"},
        ),
        Exhibit("annual", "", annual.drop("station")),
        *figure("trends", CAPTIONS["annual"]),
        Exhibit(
            "periods",
            "The wavelet's dominant period, in months. The paper takes its peak of 11 as the window.",
            periods.drop("station").with_columns(paper_period=_PUBLISHED_PEAK),
            {"variable": "", "period": ".1f", "significant": "", "paper_period": ".0f"},
        ),
        Exhibit("wavelet", "", spectra.drop("station")),
        *figure("wavelet", CAPTIONS["wavelet"]),
        Exhibit(
            "lag_correlations", "", tables.lag_correlations_table(panel, anomalies, _LAGS).drop("station")
        ),
        *figure("lag_correlations", "Correlation with earlier months, with and without the seasonal cycle."),
    ]


PAPER = Paper(
    name="weifang",
    source="A Performance Comparison Study on Climate Prediction in Weifang City Using Different Deep "
    "Learning Models (2024), on Weifang's record of 1951-2023",
    freq="monthly",
    variables=("tmean", "tmin", "tmax", "precip"),
    models=monthly.presets("weifang", "ANN RNN CNN GRU LSTM CNN-GRU CNN-LSTM CNN-LSTM-GRU"),
    measures=("r", "rmse", "mae", "mape"),
    select=monthly.select,
    experiments=_experiments,
    describe=_describe,
    schemes=("random", "blocked", "forward"),
)
