"""Layouts and codes that are particular to historians and control systems."""

import numpy as np
import pandas as pd
import pytest

from tagwatch.errors import DataError
from tests.data.plant import TAGS, as_table, long_form, prepare, readings

CLEAN = readings(rows=300, start="2026-10-24 22:00")
SPOILT = CLEAN.copy()
SPOILT.iloc[7, 1] = np.nan


@pytest.fixture
def read(tmp_path):
    def read_text(text, **spec):
        (tmp_path / "export.csv").write_text(text)
        return as_table(prepare(tmp_path, **spec).frame)

    return read_text


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d %H:%M:%S %Z", "%a %b %d %H:%M:%S %Z %Y", "%m/%d/%Y %I:%M %p %Z"]
)
def test_a_zones_short_name_is_read_by_the_stated_zone(read, pattern):
    text = CLEAN.tz_convert("Europe/Oslo").sample(frac=1, random_state=0).to_csv(date_format=pattern)
    assert read(text, source={"timezone": "Europe/Oslo"}).equals(CLEAN)
    for source in ({}, {"timezone": "Asia/Tokyo"}):
        with pytest.raises(DataError, match=r"marked CES?T; set source\.timezone"):
            read(text, source=source)


@pytest.mark.parametrize("heading", ["{} Time", "Timestamp", ""])
def test_tags_side_by_side_each_keep_their_own_times_and_quality(read, heading):
    expected = SPOILT.copy()
    expected.iloc[:20, 0] = expected.iloc[100:150, 2] = np.nan
    blocks = []
    for tag in TAGS:
        own = (CLEAN if tag == TAGS[1] else expected)[tag].dropna()
        quality = np.where(expected[tag][own.index].isna(), "Bad", "Good")
        blocks.append(pd.DataFrame({heading.format(tag): own.index, tag: own.to_numpy(), "Quality": quality}))
    text = pd.concat(blocks, axis=1).to_csv(index=False, sep=";", decimal=",")
    assert read(text).equals(expected)
    assert read(text, tags=["temp"]).equals(expected[["temp"]].dropna())


def test_a_second_date_that_is_no_tags_time_is_left_alone(read):
    rows = CLEAN.copy()
    rows.insert(1, "last service", "2020-01-01 08:00")
    rows["ingested_utc"] = "2027-01-01 00:00"
    assert read(rows.to_csv()).equals(CLEAN)


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [("{} quality", "Good", "Bad"), ("{}.Quality", 192, 0), ("{}_status", "Good", "?")],
)
def test_a_quality_column_for_one_tag_spoils_that_tag_only(read, heading, good, bad):
    qualities = {heading.format(tag): np.where(SPOILT[tag].isna(), bad, good) for tag in TAGS}
    assert read(CLEAN.assign(**qualities).to_csv()).equals(SPOILT)


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("TimeString,VarName,VarValue,Validity", 1, 0),
        ("Timestamp,Name,Value,Good", True, False),
        ("t_stamp,tagpath,value,dataintegrity", 192, 0),
        ("time,tag,value,Quality", "Good (Non-Specific)", "Bad (Comm Failure)"),
        ("Timestamp,Tag,RealValue,Quality", "0xC0", "0x18"),
    ],
)
def test_vendors_long_files_are_read_with_their_quality(read, header, good, bad):
    rows = long_form(CLEAN).assign(quality=np.where(SPOILT.isna().to_numpy().ravel(), bad, good))
    assert read(rows.to_csv(index=False, header=header.split(","))).equals(SPOILT)


def test_a_state_in_words_can_tell_when_the_machine_runs(read):
    text = CLEAN.assign(state=np.where(CLEAN["flow"] > 0, "Running", "Stopped")).to_csv()
    assert read(text, runningWhen="state == 1").equals(CLEAN[CLEAN["flow"] > 0])


@pytest.mark.parametrize("shape", [pd.DataFrame.reset_index, long_form])
@pytest.mark.parametrize("order", ["time", "pump"])
def test_machines_that_log_seconds_apart_are_never_averaged(read, shape, order):
    both = [shape(CLEAN).assign(pump="A"), shape(2 * CLEAN.shift(3, freq="s")).assign(pump="B")]
    text = pd.concat(both).sort_values(order, kind="stable").to_csv(index=False)
    with pytest.raises(DataError, match=r"several machines.*\{pump: \.\.\.\}"):
        read(text, resolution="1m")
    assert read(text, source={"where": {"pump": "A"}}).equals(CLEAN)


def test_a_swapped_machine_and_a_column_of_units_are_one_machine(read):
    assert read(CLEAN.assign(pump=["A"] * 100 + ["B"] * 100 + ["A"] * 100).to_csv()).equals(CLEAN)
    assert read(long_form(CLEAN).assign(unit=["m3/h", "A", "K"] * 300).to_csv(index=False)).equals(CLEAN)
