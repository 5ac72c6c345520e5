import gzip
import json
import zipfile

import polars as pl
import pytest

from stationcast.api.reading import example, read
from stationcast.core.errors import AmbiguousInputError, InputError
from tests.readers.samples import ID, SAMPLES, dly

RESAVED = {
    "as published": str.encode,
    "windows": lambda text: text.lstrip("\ufeff").replace("\n", "\r\n").encode("cp1252"),
    "utf-16": lambda text: text.lstrip("\ufeff").encode("utf-16"),
    "trimmed": lambda text: "\n".join(line.rstrip() for line in text.splitlines()).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("how", RESAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_gives_exactly_its_values(rows, name, how):
    text, expected = SAMPLES[name]
    assert rows(RESAVED[how](text), name) == expected


def test_spot_values_of_real_files(shared):
    checked = 0
    for specimen in json.loads((shared / "formats/expected.json").read_text()):
        table = read(shared / "formats" / specimen["path"]).table
        for spot in specimen["spots"]:
            day = pl.lit((spot["time"] + "-01")[:10]).str.to_date()
            found = table.filter(pl.col("time") == day, variable=spot["variable"])
            values = (found.filter(station=spot["station"]) if spot["station"] else found)["value"].to_list()
            wanted = spot.get("alternative", spot["value"])
            assert values == pytest.approx([] if wanted is None else [wanted], abs=1e-3), (
                specimen["path"],
                spot,
            )
            assert spot["station"] in (None, *table["station"].unique())
            checked += 1
    assert checked > 60


def test_the_delhi_files_disagree_on_one_day(shared):
    both = sorted((shared / "data/papers").glob("DailyDelhi*"), reverse=True)
    with pytest.raises(AmbiguousInputError, match=r"Delhi has two values of \w+ for 2017-01-01"):
        read(both)
    table = read(both, duplicates="last", variables="tmean").table
    assert len(table) == 1575
    assert table.filter(time=pl.date(2017, 1, 1))["value"].item() == pytest.approx(15.913, abs=1e-3)


def test_the_example_has_ninety_years_and_its_credit():
    found = example()
    assert found.table.filter(time=pl.date(1930, 1, 1))["value"].to_list() == [19.4, 8.85, -1.7]
    assert read(found, freq="monthly").panel.values.shape == (3, 91 * 12)
    assert "NOAA" in found.notes[0]


def test_ncei_units_are_asked_for_when_the_values_fit_two_systems(rows):
    text = f"STATION,NAME,DATE,TMAX\n{ID},A,2020-01-01,50\n{ID},A,2020-01-02,41\n"
    with pytest.raises(AmbiguousInputError) as stop:
        rows(text)
    assert (stop.value.option, stop.value.choices) == ("units", ("us", "metric", "tenths"))
    assert list(rows(text, units="us").values()) == [10, 5]
    assert list(rows(text, units="tenths").values()) == [5, 4.1]


def test_a_users_table_with_noaas_ids_is_not_taken_for_an_export(rows):
    assert list(rows(f"station,date,tmax,precip\n{ID},2020-01-01,20,1.25\n").values()) == [1.25, 20]
    with pytest.raises(AmbiguousInputError, match="--units"):
        rows(f"STATION,DATE,TMAX,PRCP\n{ID},2020-01-01,20.5,1.25\n")


def test_a_stations_own_mean_is_never_mixed_with_the_midpoint(rows):
    extremes = dly(ID, "202001", "TMAX", *["  100   "] * 10) + dly(ID, "202001", "TMIN", *["    0   "] * 10)
    for days, mean in ((10, 4), (3, 5)):
        found = rows(extremes + dly(ID, "202001", "TAVG", *["   40   "] * days), variables="tmean")
        assert list(found.values()) == [mean] * 10


def test_a_cut_dly_file_names_the_line(rows):
    with pytest.raises(InputError, match="line 5 has 169 characters"):
        rows(SAMPLES["station.dly"][0][:-101])


def test_a_renamed_cma_file_asks_what_it_holds(rows):
    text, expected = SAMPLES["SURF_CLI_CHN_MUL_DAY-PRE-13011-202001.TXT"]
    with pytest.raises(AmbiguousInputError, match="--variable"):
        rows(text, "a.txt")
    assert rows(text, "a.txt", variable="precip") == expected


def test_a_ghcn_station_whose_id_was_replaced_by_a_name_keeps_its_rows(saved):
    lines = [f"{station},2020010{day},PRCP,{day}0,,,E,\n" for station in ("Upper dam", ID) for day in (1, 2)]
    table = read(saved("".join(lines), "2020.csv")).table
    assert table.filter(station="Upper dam")["value"].to_list() == [1, 2]


def test_a_cpt_file_from_a_spreadsheet_is_read_with_quotes_and_refused_with_commas(rows):
    text, expected = SAMPLES["cpt.tsv"]
    quoted = "\n".join("\t".join(f'"{cell}"' for cell in line.split("\t")) for line in text.splitlines())
    assert rows(quoted) == expected
    with pytest.raises(InputError, match="tab-delimited"):
        rows(text.replace("\t", ","))


def test_quote_marks_within_a_cpt_station_name_are_kept(saved):
    text = SAMPLES["cpt.tsv"][0].replace("B TOWN", 'B "OLD" TOWN')
    assert read(saved(text, "cpt.tsv")).positions.row(1)[1] == 'B "OLD" TOWN'


def test_positions_come_with_the_values(saved):
    names = ["metoffice.txt", "cpt.tsv", "eccc-daily.csv", "SURF_CLI_CHN_MUL_DAY-TEM-12001-202001.TXT"]
    found = [read(saved(SAMPLES[name][0], name)).positions.row(0) for name in names]
    assert found == [
        ("Little Hill", "Little Hill", 52.5, -1.25),
        ("007", "A HILL, N", 50, 1.5),
        ("010A001", "A HILL", 60.6, -100.2),
        ("50001", None, 36.6, 117.05),
    ]


def test_folders_archives_and_lists_agree_and_pass_over_other_files(saved, tmp_path):
    files = [saved(SAMPLES[name][0], f"folder/{name}") for name in ("dwd-daily.txt", "knmi.txt")]
    others = [saved("Stations_id;von_datum;Hoehe\n77;20200101;5\n", "folder/Metadaten_Geographie.txt")]
    others.append(saved("Ask at the office.", "folder/contact.txt"))
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in files + others:
            archive.write(file, file.name)
    listed = read(files)
    assert set(listed.table["station"]) == {"77", "999"}
    assert len(set(listed.inputs.values())) == 2
    for source in (tmp_path / "folder", tmp_path / "all.zip"):
        found = read(source)
        assert found.table.equals(listed.table)
        assert any("Passed over" in note and "contact.txt" in note for note in found.notes)
