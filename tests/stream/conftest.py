import shutil
import uuid

import pytest

from stack.launcher import Stack
from tests.conftest import unavailable


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """The servers of `make stack`, on ports of their own. A test starts those that it needs with `up`."""
    if not (shutil.which("java") and shutil.which("mvn")):
        unavailable("Java with Maven")
    servers = Stack(tmp_path_factory.mktemp("stack"), datanodes=3)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in servers.environment().items():
            patch.setenv(name, value)
        try:
            yield servers
        finally:
            servers.down()


@pytest.fixture
def topic():
    return f"t{uuid.uuid4().hex[:8]}"
