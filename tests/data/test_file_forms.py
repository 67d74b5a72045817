"""Files as people have them give the clean file's rows or, where they cannot tell, say what to set."""

import random
import re

import numpy as np
import pandas as pd
import pytest

from tagwatch import data
from tagwatch.data import binning, delimited
from tagwatch.data.feed import Feed
from tagwatch.data.given import columns_of
from tagwatch.errors import DataError, LimitError
from tests.data.plant import TAGS, as_table, assert_same_rows, long_form, machine_of, ns, prepare, readings

CLEAN = readings(rows=300, start="2026-03-12 10:00", step="5min")
NAIVE = CLEAN.tz_localize(None)
TEXT = NAIVE.to_csv()
HEADER, *LINES = TEXT.splitlines()


def join(*lines):
    return "\n".join(lines) + "\n"


def dated(pattern):
    return NAIVE.to_csv(date_format=pattern)


def with_index(index, name="time", table=NAIVE):
    return table.set_axis(pd.Index(index, name=name)).to_csv()


FORMS = {
    "semicolons and decimal commas": NAIVE.to_csv(sep=";", decimal=","),
    "tabs and decimal commas": NAIVE.to_csv(sep="\t", decimal=","),
    "quoted decimal commas": NAIVE.to_csv(decimal=","),
    "bars": NAIVE.to_csv(sep="|"),
    "thousands": NAIVE.map("{:,.3f}".format).to_csv(),
    "German thousands": NAIVE.map(lambda v: f"{v:,.3f}".translate({44: ".", 46: ","})).to_csv(sep=";"),
    "French thousands": NAIVE.map(
        lambda v: f"{v:,.3f}".translate({44: "\u202f", 46: ",", 45: "\u2212"})
    ).to_csv(sep=";"),
    "minus in brackets": re.sub(r",-([\d.]+)", r",(\1)", TEXT),
    "minus behind": re.sub(r",-([\d.]+)", r",\1-", TEXT),
    "long, two spellings": long_form(NAIVE).to_csv(index=False).replace("flow", "Flow ", 20),
    "per cent": NAIVE.assign(temp=NAIVE["temp"].map("{} %".format)).to_csv(),
    "Java's dates": dated("%a %b %d %H:%M:%S UTC %Y").replace("time,", "when,"),
    **{
        pattern: CLEAN.tz_convert("Europe/Oslo").to_csv(date_format=pattern)
        for pattern in (
            "%Y-%m-%d %H:%M:%S %z %Z",
            "%Y-%m-%d %H:%M:%S+01:00 CET",
            "%a %b %d %Y %H:%M:%S GMT%z (Central European Time)",
            "%d-%b-%Y %H:%M UTC+1",
        )
    },
    "dots in the time": dated("%d.%m.%Y %H.%M.%S"),
    "milliseconds after a colon": dated("%d.%m.%Y %H:%M:%S:000"),
    "local time beside UTC": NAIVE.rename_axis("UTC time")
    .reset_index()
    .set_axis(pd.Index(NAIVE.index + pd.Timedelta("1h"), name="Timestamp"))
    .to_csv(),
    **{
        pattern: dated(pattern).replace('"', "").replace("time,", "Date,Time,")
        for pattern in ("%Y%m%d,%H:%M:%S", "%d/%m/%Y 00:00:00,%H:%M", "%Y-%m-%d,1899-12-30 %H:%M:%S")
    },
    "weekday": dated("%a, %d %b %Y %H:%M:%S GMT"),
    "midnight as 24:00": TEXT.replace("03-13 00:00:00", "03-12 24:00:00"),
    "byte-order mark": "\ufeff" + TEXT,
    "Windows line ends": TEXT.replace("\n", "\r\n"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "no last line end": TEXT.rstrip(),
    "sep line": "sep=;\n" + NAIVE.to_csv(sep=";"),
    "all quoted": NAIVE.to_csv(quoting=1),
    "title and units": join("Pump 7, north; export", "Made:,2026-04-01", "", HEADER, ",m3/h,A,°C", *LINES),
    "total below": join(HEADER, *LINES, "", "Total,1,2,3", "Exported on 2026-04-01"),
    "header again": join(HEADER, *LINES[:100], HEADER, *LINES[100:]),
    "empty rows": join(HEADER, "", *LINES[:9], ",,,", "  ", *LINES[9:], ",,,"),
    "short rows": join(HEADER + ",note", *LINES[:9], LINES[9] + ',"two\nlines"', *LINES[10:]),
    "trailing delimiter": join(HEADER, *(line + "," for line in LINES)),
    "spaces and case": join(
        " Time , FLOW,Motor  Current , temp", *(line.replace(",", " , ") for line in LINES)
    ),
    "other column order": NAIVE.reset_index()[["temp", "flow", "time", "motor current"]].to_csv(),
    "unsorted": join(HEADER, *random.Random(0).sample(LINES, len(LINES))),
    "repeated": join(HEADER, *LINES, *LINES[50:280]),
    "corrected": join(HEADER, LINES[0][:20] + "1,2,3", *LINES),
    "epoch seconds": with_index(CLEAN.index.asi8 // 10**9),
    "epoch milliseconds": with_index(CLEAN.index.asi8 // 10**6, "t_stamp"),
    "compact": dated("%Y%m%d%H%M%S"),
    "day first": dated("%d/%m/%Y %H:%M"),
    "dotted": dated("%d.%m.%y %H:%M:%S"),
    "American": with_index(
        [f"{t.month}/{t.day}/{t.year} {t:%I:%M:%S %p}".replace(" 0", " ") for t in NAIVE.index]
    ),
    "month's name": dated("%d-%b-%y %H:%M:%S"),
    "slashes": dated("%Y/%m/%d %H:%M:%S"),
    "midnight as a date": dated("%d/%m/%Y %H:%M").replace(" 00:00", ""),
    "offsets": CLEAN.tz_convert("Asia/Kolkata").to_csv(),
    "UTC spelt out": dated("%Y-%m-%d %H:%M:%S UTC"),
    "date and time apart": dated("%d.%m.%Y,%H:%M").replace('"', "").replace("time,", "Date,Time,"),
    "time by another name": with_index(NAIVE.index, "Zeit"),
    "long": long_form(NAIVE).rename(columns={"tag": "Tag Name"}).assign(Quality="Good").to_csv(index=False),
    "long, tag after tag": long_form(NAIVE)
    .sort_values("tag", kind="stable")
    .to_csv(index=False, sep=";", decimal=","),
}


@pytest.fixture(params=["whole", "in small blocks"])
def read(request, tmp_path, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(delimited, "_HEAD_BYTES", 1500)
        monkeypatch.setattr(delimited, "_BLOCK_BYTES", 3000)

    def read_text(text, encode="utf-8", **spec):
        (tmp_path / "export.csv").write_bytes(text.encode(encode))
        return prepare(tmp_path, **spec)

    return read_text


@pytest.mark.parametrize("form", FORMS)
def test_a_file_gives_the_same_rows_as_the_clean_one(read, form, tmp_path):
    frame = read(FORMS[form]).frame
    pd.testing.assert_frame_equal(as_table(frame), CLEAN, check_exact=True, check_freq=False)
    assert {name.lower().replace("  ", " ") for name in columns_of(tmp_path / "export.csv").numeric} == set(
        TAGS
    )
    assert_same_rows(data.frame_from_bytes(machine_of().spec, FORMS[form].encode(), "text/csv"), frame)


@pytest.mark.parametrize(
    ("text", "encode", "question", "answer"),
    [
        (TEXT.replace("time", "tid på døgn"), "cp1252", "source.encoding", {"encoding": "cp1252"}),
        (NAIVE.to_csv(sep="\t"), "utf-16", "source.encoding", {"encoding": "utf-16"}),
        (join(*LINES), "utf-8", "source.header", {"header": False, "columns": ["time", *TAGS]}),
        (dated("%y-%m-%d %H:%M"), "utf-8", "source.timeFormat", {"timeFormat": "%y-%m-%d %H:%M"}),
        (dated("%Hh%M on %j of %Y"), "utf-8", "source.timeFormat", {"timeFormat": "%Hh%M on %j of %Y"}),
        (
            with_index(CLEAN.index.asi8 / 86_400e9 + 25_569),
            "utf-8",
            "source.timeFormat",
            {"timeFormat": "excel"},
        ),
        (
            with_index((CLEAN.index.asi8 / 86_400e9 + 25_569).round(5), "Time (Excel)"),
            "utf-8",
            "source.timeFormat",
            {"timeFormat": "excel"},
        ),
        (
            dated("%H:%M on %j of %Y").replace("time,", "when,"),
            "utf-8",
            "source.timeFormat",
            {"timeFormat": "%H:%M on %j of %Y"},
        ),
        (
            long_form(NAIVE).assign(quality=0).to_csv(index=False),
            "utf-8",
            "source.goodQuality",
            {"goodQuality": [0]},
        ),
    ],
    ids=[
        "cp1252",
        "utf-16",
        "no header",
        "short year",
        "odd times",
        "Excel's days",
        "Excel's days as shown",
        "odd times by another name",
        "other quality codes",
    ],
)
def test_what_the_file_cannot_settle_is_asked_and_the_answer_works(read, text, encode, question, answer):
    with pytest.raises(DataError, match=re.escape(question)):
        read(text, encode)
    assert as_table(read(text, encode, source=answer).frame).equals(CLEAN)


@pytest.mark.parametrize(("day_first", "meant"), [(True, "2026-04-03 10:00"), (False, "2026-03-04 10:00")])
def test_a_date_that_could_be_either_is_never_guessed(read, day_first, meant):
    text = join("time,flow", "03/04/2026 10:00,1")
    with pytest.raises(DataError, match=r"03/04/2026.*source\.dayFirst"):
        read(text, tags=["flow"])
    assert read(text, tags=["flow"], source={"dayFirst": day_first}).frame.time.tolist() == [ns(meant)]


@pytest.mark.parametrize(("decimal", "meant"), [(",", 1.234), (".", 1234)])
def test_a_comma_that_could_be_either_is_never_guessed(read, decimal, meant):
    text = join("time\tflow", "2026-01-01\t1,234")
    with pytest.raises(DataError, match=r"source\.decimal"):
        read(text, tags=["flow"])
    assert read(text, tags=["flow"], source={"decimal": decimal}).frame.values.tolist() == [[meant]]


@pytest.mark.parametrize("change", ["2026-03-28 22:00", "2026-10-24 22:00"])
@pytest.mark.parametrize("step", ["1min", "1h"])
@pytest.mark.parametrize("shape", ["wide", "long", "newest first"])
def test_local_times_are_right_across_both_changes_of_the_clock(read, change, step, shape):
    true = readings(rows=300, start=change, step=step)
    local = true.tz_convert("Europe/Oslo").tz_localize(None)
    text = (
        long_form(local).to_csv(index=False)
        if shape == "long"
        else local[:: 1 if shape == "wide" else -1].to_csv()
    )
    assert as_table(read(text, source={"timezone": "Europe/Oslo"}).frame).equals(true)


def test_a_short_year_may_be_of_the_last_century(read):
    frame = read(join("time,flow", "31/12/99 23:00,1", "01/01/00 00:00,2"), tags=["flow"]).frame
    assert frame.time.tolist() == [ns("1999-12-31 23:00"), ns("2000-01-01")]


def test_a_point_that_could_mark_thousands_is_never_guessed(read):
    text = join("time;flow", "2026-01-01;987", "2026-01-02;1.234")
    with pytest.raises(DataError, match=r"'1\.234'.*source\.decimal"):
        read(text, tags=["flow"])
    assert read(text, tags=["flow"], source={"decimal": ","}).frame.values.tolist() == [[987], [1234]]


def test_a_time_that_the_zone_skips_shows_that_the_zone_is_wrong(read):
    with pytest.raises(DataError, match="never happened in Europe/Oslo"):
        read(join("time,flow", "2026-03-29 02:30,1"), tags=["flow"], source={"timezone": "Europe/Oslo"})


def test_words_and_impossible_values_are_missing_and_reported(read):
    spoilt = NAIVE.astype(object)
    spoilt.iloc[[3, 4, 250, 251, 252, 253], 0] = ["No Data", "Bad", "Bad", "Scan Timeout", -1.18e42, 5000]
    prepared = read(spoilt.to_csv(), tagOptions={"flow": {"validRange": {"max": 4000}}})
    assert np.flatnonzero(np.isnan(prepared.frame.values).ravel()).tolist() == [9, 12, 750, 753, 756, 759]
    flow = prepared.quality["tags"]["flow"]
    assert (flow["missing"], flow["invalid"], flow["longestMissing"]) == (6, 6, 4)
    assert flow["invalidValues"] == {"Bad": 2, "No Data": 1, "Scan Timeout": 1, "out of range": 2}


def test_in_a_long_file_each_tag_answers_for_its_own_bad_readings(read):
    rows = long_form(NAIVE).astype({"value": object}).assign(quality="Good")
    rows.loc[[1, 4], "value"], rows.loc[[5, 899], "quality"] = "I/O Timeout", "Uncertain"
    tags = read(
        rows.to_csv(index=False), tags=[*TAGS, "twin"], tagOptions={"twin": {"from": "temp"}}
    ).quality["tags"]
    expected = [{}, {"I/O Timeout": 2}, {"bad quality": 2}, {"bad quality": 2}]
    assert [tag["invalidValues"] for tag in tags.values()] == expected
    assert [tag["missing"] for tag in tags.values()] == [0, 2, 2, 2]


def test_data_with_no_times_is_numbered_by_row(read):
    frame = read(NAIVE.to_csv(index=False), runningWhen="flow > 0", settlingTime=5).frame
    assert not frame.timed
    assert (frame.time // 10**9).tolist() == [*range(200), *range(235, 300)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (NAIVE.assign(flow="E17").to_csv(), "'flow' holds text such as 'E17'"),
        (TEXT.replace("temp", "flow"), "2 columns are named 'flow'"),
        (
            join(HEADER, *LINES[:250], "2026-13-45 10:00:00,1,2,3"),
            "cannot read the time '2026-13-45 10:00:00'",
        ),
        (join(HEADER, *LINES[:250], LINES[250].replace(".", ",")), "has 7 cells, but there are 4 columns"),
        (TEXT + NAIVE[TAGS[::-1]].to_csv(), "a later header has 'temp' where the first has 'flow'"),
        (with_index(CLEAN.index.asi8 // 100 + 621355968 * 10**9), "would be in the year 1990"),
        (with_index(CLEAN.index.asi8 // 10**9 + 2082844800), "would be in the year 2092"),
        (TEXT.replace("time", "Time (UTC+01:00)"), "are not in UTC; set source.timezone"),
        (NAIVE.assign(year=2026, month=3, day=12).to_csv(index=False), "the date is spread over"),
        ("PK\x03\x04 a workbook", "save the data as CSV"),
        ("PAR1 cut short", "damaged or not yet fully written"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_the_cause(read, text, message):
    with pytest.raises(DataError, match=re.escape(message)):
        read(text)


def test_more_readings_than_the_limit_are_refused_but_resampling_brings_them_within_it(read, monkeypatch):
    monkeypatch.setattr(binning, "MAX_HELD_READINGS", 6000)
    monkeypatch.setattr(binning, "_BUFFERED_READINGS", 0)
    text = readings(rows=5000).to_csv()
    with pytest.raises(LimitError, match="over the limit of 6,000 readings"):
        read(text)
    assert len(read(text, resolution="1h").frame) == 84


def test_two_thousand_tags_are_read(tmp_path):
    tags = [f"tag {number}" for number in range(2000)]
    wide = pd.DataFrame(np.arange(60_000.0).reshape(30, 2000) / 8, CLEAN.index[:30], tags)
    wide.to_csv(tmp_path / "wide.csv")
    assert as_table(prepare(tmp_path, tags=tags).frame).equals(wide)


SWITCHED = pd.DataFrame(
    {"flow": ["81.5", "0", "Off", "Off", "80"], "motor": ["On", "1", "Off", "Off", "On"]}, CLEAN.index[:5]
)
AS_NUMBERS = [[81.5, 1], [0, 1], [np.nan, 0], [np.nan, 0], [80, 1]]


@pytest.mark.parametrize(
    "text",
    [SWITCHED.to_csv(), SWITCHED.to_csv() + "Total,161.5,3\n", long_form(SWITCHED).to_csv(index=False)],
    ids=["wide", "totals", "long"],
)
def test_off_is_zero_for_a_switch_and_missing_among_measurements(tmp_path, text):
    (tmp_path / "rows.csv").write_text(text)
    prepared = prepare(tmp_path, tags=list(SWITCHED), hold="0s")
    np.testing.assert_array_equal(prepared.frame.values, AS_NUMBERS)
    assert [tag["invalidValues"] for tag in prepared.quality["tags"].values()] == [{"Off": 2}, {}]


def test_off_means_the_same_in_a_file_or_a_poll_that_holds_no_other_number(tmp_path):
    machine = machine_of(tags=list(SWITCHED), hold="0s")
    source = data.open_source(machine.source, data.Access(tmp_path))
    feed, polled = Feed(source, SWITCHED.index[0].value, lateness=0, patience=10**15), []
    for row, moment in enumerate(SWITCHED.index):
        SWITCHED[row : row + 1].to_csv(tmp_path / f"{row}.csv")
        query = feed.query(machine, moment.value + 1)
        polled += feed.advance(machine, query, list(source.read(query)).copy).values.tolist()
    np.testing.assert_array_equal(polled, AS_NUMBERS)
    np.testing.assert_array_equal(data.read_range(machine, source, None, None).values, AS_NUMBERS)
