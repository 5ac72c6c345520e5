import os
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

from stationcast.core.forecast import QUANTILES
from tests.records import ar1, record, season, stations

CONTRACT = ["station", "variable", "model", "origin", "time", "lead", "mean", *QUANTILES]
CONTRACT += ["normal", "p_below", "p_normal", "p_above", "status"]


@pytest.fixture
def file(tmp_path):
    stations(2, 360).write_csv(tmp_path / "in.csv")
    return tmp_path / "in.csv"


def test_the_example_prints_six_verified_months(cli):
    printed = cli("forecast", "--example").stdout
    assert "normals 1991-2020" in printed
    rows = [line for line in printed.splitlines() if " 2021 " in line]
    assert len(rows) >= 6
    assert all(row.count("%") >= 3 and " to " in row and "not verified" not in row for row in rows)


def test_two_processes_write_the_same_table_with_the_documented_columns(cli, file, tmp_path):
    for name in "ab":
        cli(
            "forecast",
            file,
            "--seed",
            3,
            "-o",
            tmp_path / f"{name}.csv",
            env=os.environ | {"PYTHONHASHSEED": str(ord(name))},
        )
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert pl.read_csv(tmp_path / "a.csv").columns[: len(CONTRACT)] == CONTRACT


def test_no_skill_is_said_in_plain_words(cli, tmp_path):
    record(season(480) + ar1(480, 0, seed=3)).write_csv(tmp_path / "noise.csv")
    assert "has shown no skill here" in cli("forecast", tmp_path / "noise.csv").stdout


def test_a_backtest_says_when_a_model_beats_neither_baseline(cli, tmp_path):
    record(0.3 * np.cumsum(ar1(480, 0)), "level").write_csv(tmp_path / "walk.csv")
    (tmp_path / "mine.py").write_text(
        "import numpy as np, stationcast\n"
        "class Far:\n"
        "    def fit(self, past): return {}\n"
        "    def forecast(self, params, past, horizon):\n"
        "        return stationcast.Forecast(np.zeros((len(past), horizon, 1)) + [98, 99])\n"
    )
    printed = cli(
        "backtest", "walk.csv", "--models", "auto,mine:Far", "--horizon", 1, "-o", "out", cwd=tmp_path
    ).stdout
    assert "mine:Far beats neither climatology nor persistence" in printed
    assert "auto beats neither" not in printed
    assert {"hindcasts.parquet", "scores.csv", "report.html"} <= {
        path.name for path in (tmp_path / "out").iterdir()
    }
    assert pl.read_parquet(tmp_path / "out/hindcasts.parquet").columns[: len(CONTRACT)] == CONTRACT


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--horizon", 0], "Give 1 to 120 months"),
        (["--model", "nope"], "no model 'nope'"),
        (["--set", "share"], "KEY=VALUE"),
        (["--freq", "weekly"], "monthly or daily"),
        (["--product", "spi3"], "needs precip"),
        (["--normals", "recent"], "such as 1991-2020"),
        (["-o", "out.doc"], "end its name with"),
        (["-o", "in.csv"], "would be overwritten"),
    ],
)
def test_bad_options_exit_with_2_and_a_remedy(cli, file, arguments, message):
    assert message in cli("forecast", file, *arguments, status=2, cwd=file.parent).stderr
    assert [path.name for path in file.parent.iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("in.csv", ["convert", "data/in.csv", "-o", "data/in.csv"]),
        ("in.csv", ["convert", "data", "-o", "data/in.csv"]),
        ("in.csv", ["forecast", "data", "-o", "data/in.csv"]),
        ("scores.csv", ["backtest", "data/scores.csv", "-o", "data"]),
        ("annual.csv", ["analyze", "data/annual.csv", "--figures", 0, "-o", "data"]),
    ],
)
def test_no_command_overwrites_its_input(cli, file, tmp_path, name, arguments):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / name).write_bytes(file.read_bytes())
    assert "would be overwritten" in cli(*arguments, status=2, cwd=tmp_path).stderr
    assert {path.name: path.read_bytes() for path in (tmp_path / "data").iterdir()} == {
        name: file.read_bytes()
    }


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_leaves_nothing(file, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import pathlib, time\n"
        "class Slow:\n"
        "    def fit(self, past): pathlib.Path('started').touch(); time.sleep(60)\n"
        "    def forecast(self, params, past, horizon): pass\n"
    )
    # A test runner in the background ignores SIGINT, and its children would inherit that.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += "from stationcast.cli.main import main; main()"
    command = [sys.executable, "-B", "-c", code, "backtest", file, "--models", "slow:Slow", "-o", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "slow.py", "started"}


def loaded_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "stationcast", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["models"], ["forecast", "--help"]])
def test_help_loads_no_numerical_library(arguments):
    assert not loaded_by(*arguments) & {"numpy", "polars", "scipy", "pandas", "jax"}


def test_the_default_forecast_loads_nothing_heavy():
    loaded = loaded_by("forecast", "--example")
    assert "polars" in loaded
    assert not loaded & {"scipy", "pandas", "pyarrow", "jax", "altair", "statsforecast", "pyspark"}
