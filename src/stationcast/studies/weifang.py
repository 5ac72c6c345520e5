"""Eight networks on four monthly variables, after their trends, cycles and lag correlations."""

import polars as pl

from stationcast.api.analyzing import analyze
from stationcast.report import analysis_charts, analysis_page, words
from stationcast.studies import charts, monthly
from stationcast.studies.design import Exhibit, Experiment, Paper, Setup, joined

_PUBLISHED_SLOPES = {"tmean": 0.293, "tmin": 0.344, "tmax": 0.147, "precip": 6.39}
_PUBLISHED_PEAK = 11.0


def _experiments(setup: Setup) -> list[Experiment]:
    return [monthly.comparison(setup, charts.together, charts.apart), *monthly.extras(setup)]


def _describe(setup: Setup) -> list[Exhibit]:
    found = analyze(joined(setup.series).to_table())
    tables = {name: table.drop("station") for name, table in found.tables.items()}
    rows = [found.panel.variables.index(series.variables[0]) for series in setup.series]
    drawn = [
        (words.name(found.panel.variables[row]), analysis_page.series_charts(found.panel, found.tables, row))
        for row in rows
    ]
    for (_, own), row in zip(drawn, rows, strict=True):
        # The paper chooses its inputs by the correlation of the values, seasonal cycle and all.
        lagged = found.tables["lag_correlations"].filter(variable=found.panel.variables[row])
        own["lag_correlations"] = analysis_charts.lag_correlations(lagged, "monthly", of="values")
        own["anomaly_correlations"] = analysis_charts.lag_correlations(lagged, "monthly")

    def figure(name: str, kind: str, caption: str) -> list[Exhibit]:
        panels = [(title, own[kind]) for title, own in drawn if kind in own]
        return [Exhibit(name, caption, analysis_charts.stacked(panels))] if panels else []

    slope = pl.col("variable").replace_strict(_PUBLISHED_SLOPES, default=None, return_dtype=pl.Float64)
    slopes = dict.fromkeys(("slope", "slope_low", "slope_high", "sen_slope", "paper_slope"), "+.3g")
    return [
        Exhibit(
            "trends",
            "Trends of the annual values, per decade, with their 95% interval.",
            tables["trends"].with_columns(paper_slope=slope),
            {"variable": "", "units": "", **slopes, "p": ".3f", "mann_kendall_p": ".3f"},
        ),
        Exhibit("annual", "", tables["annual"]),
        *figure("trends", "annual", analysis_page.CAPTIONS["annual"]),
        Exhibit(
            "periods",
            "The wavelet's dominant period, in months. The paper takes its peak of 11 as the window.",
            tables["periods"].with_columns(paper_period=_PUBLISHED_PEAK),
            {"variable": "", "period": ".1f", "significant": "", "paper_period": ".0f"},
        ),
        Exhibit("wavelet", "", tables["wavelet"]),
        *figure("wavelet", "wavelet", analysis_page.CAPTIONS["wavelet"]),
        Exhibit("lag_correlations", "", tables["lag_correlations"]),
        *figure("lag_correlations", "lag_correlations", "Correlation with the values of earlier months."),
        *figure("anomaly_correlations", "anomaly_correlations", "The same without the seasonal cycle."),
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
