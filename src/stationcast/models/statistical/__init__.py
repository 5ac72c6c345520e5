"""ARIMA and ETS, each series alone, on statsforecast and statsmodels."""
