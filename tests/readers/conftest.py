import pytest

from stationcast.api.reading import read


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file."""

    def save(content, name="site.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def rows(saved):
    """Reads text as a file, and gives 'station variable date' -> value."""

    def read_text(content, name="site.csv", encoding="utf-8", **options):
        table = read(saved(content, name, encoding), **options).table
        return {f"{s} {v} {t}": round(value, 3) for s, v, t, value in table.rows()}

    return read_text
