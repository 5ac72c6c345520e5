from stationcast.api.analyzing import analyze as analyze
from stationcast.api.backtesting import backtest as backtest
from stationcast.api.fetching import fetch as fetch
from stationcast.api.fitting import fit as fit
from stationcast.api.forecasting import forecast as forecast
from stationcast.api.reading import read as read
from stationcast.api.tuning import cross_validate as cross_validate
from stationcast.api.tuning import grid_search as grid_search
from stationcast.core.errors import AmbiguousInputError as AmbiguousInputError
from stationcast.core.errors import InputError as InputError
from stationcast.core.forecast import Forecast as Forecast
from stationcast.core.panel import History as History
from stationcast.run.catalogue import model as model
from stationcast.studies.running import study as study

__version__: str
