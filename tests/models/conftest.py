import pytest

from stationcast.core.parallel import limit_jobs


@pytest.fixture
def one_process():
    """Each worker would spend seconds importing the libraries again."""
    with limit_jobs(1):
        yield
