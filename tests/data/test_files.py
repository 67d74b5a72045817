"""The files source: its root, its globs, and files that change while they are read."""

import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tagwatch import data
from tagwatch.data import delimited
from tagwatch.data.given import columns_of
from tagwatch.errors import DataError, SpecError
from tagwatch.spec.base import parse
from tagwatch.spec.sources import MachineSource
from tests.data.plant import MINUTE, as_table, machine_of, prepare, readings
from tests.shared_data import DATA, needs_data

ROWS = readings()
START = ROWS.index[0].value


@pytest.fixture
def root(tmp_path):
    (tmp_path / "private").mkdir()
    ROWS.to_csv(tmp_path / "private" / "secret.csv")
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.mark.parametrize(
    "path", ["../private/secret.csv", "a/../../private/*", "/etc/passwd", "${up}/private/*"]
)
def test_a_path_that_leaves_the_root_is_refused(path):
    with pytest.raises(SpecError, match="leaves the source's root"):
        machine_of(source={"path": path}, vars={"up": ".."})


@pytest.mark.parametrize(
    "path", ["file.csv", "*.csv", "folder/secret.csv", "folder/*", "*/*.csv", "chain.csv"]
)
def test_a_link_that_leaves_the_root_is_not_followed(root, path):
    (root / "file.csv").symlink_to("../private/secret.csv")
    (root / "chain.csv").symlink_to("file.csv")
    (root / "folder").symlink_to("../private")
    with pytest.raises(DataError, match="leads out of the source's root"):
        prepare(root, source={"path": path})


def test_a_link_within_the_root_is_followed(root):
    ROWS.to_csv(root / "2026 [final].csv")
    (root / "latest.csv").symlink_to("2026 [final].csv")
    for path in ("latest.csv", "2026 [final].csv"):
        assert len(prepare(root, source={"path": path}).frame) == 600


def test_a_clean_file_is_read_without_loading_pandas(root):
    ROWS.mask(ROWS == 0).to_csv(root / "log.csv")
    program = (
        "import sys, pathlib; from tagwatch import data, spec;"
        "pump = spec.resolve({'metadata': {'name': 'a'}, "
        "'spec': {'tags': ['flow'], 'source': {'path': '*'}}});"
        "print(len(data.frame_from_file(pump.spec, pathlib.Path('log.csv'))), 'pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root, text=True) == "570 False\n"


def test_a_missing_file_is_named(root):
    with pytest.raises(DataError, match=r"no file matches 'pump\.csv'"):
        prepare(root, source={"path": "pump.csv"})


def test_files_may_each_hold_some_of_the_tags(root):
    for tag in ROWS:
        ROWS[[tag]].to_csv(root / f"{tag}.csv")
    assert as_table(prepare(root).frame).equals(ROWS)


def test_a_file_that_is_still_being_written_waits_for_the_next_read(root):
    ROWS[:300].to_parquet(root / "1.parquet")
    (root / "2.parquet").write_bytes(ROWS[300:].to_parquet()[:-20])
    (root / "3.csv.gz").write_bytes(gzip.compress(ROWS[300:].to_csv().encode())[:-20])
    (root / "4.csv").touch()
    assert as_table(prepare(root).frame).equals(ROWS[:300])


def test_a_growing_file_is_read_on_from_where_it_was_and_half_a_line_is_not(root, monkeypatch):
    machine, text = machine_of(), ROWS.to_csv()
    source, parsed = data.open_source(machine.source, data.Access(root)), []
    parse_block = delimited.DelimitedFile._parse
    monkeypatch.setattr(
        delimited.DelimitedFile, "_parse", lambda *given: parsed.append(given[1]) or parse_block(*given)
    )
    (root / "log.csv").write_text(text[: len(ROWS[:501].to_csv()) - 3])
    assert as_table(data.read_range(machine, source, START, START + 600 * MINUTE)).equals(ROWS[:500])
    (root / "log.csv").write_text(text)
    assert as_table(data.read_range(machine, source, START + 501 * MINUTE, START + 600 * MINUTE)).equals(
        ROWS[501:]
    )
    assert parsed[-1].count(b"\n") == 100
    parsed.clear()
    assert len(data.read_range(machine, source, START + 600 * MINUTE, START + 700 * MINUTE)) == 0
    assert not parsed


@pytest.mark.parametrize("cut", [5, 30])
def test_training_leaves_out_a_line_that_is_half_written(root, cut):
    (root / "log.csv").write_text(ROWS.to_csv()[: len(ROWS[:500].to_csv()) + cut])
    assert as_table(prepare(root).frame).equals(ROWS[:500])


def test_a_machine_with_no_tag_in_a_file_does_not_hide_its_new_rows_from_another(root):
    machine, other = machine_of(), machine_of(tags=["elsewhere"])
    source, end = data.open_source(machine.source, data.Access(root)), START + 600 * MINUTE
    ROWS[:300].to_csv(root / "log.csv")
    data.read_range(machine, source, START, end)
    ROWS.to_csv(root / "log.csv")
    data.read_range(other, source, START + 400 * MINUTE, end)
    assert len(data.read_range(machine, source, START + 400 * MINUTE, end)) == 200


def test_a_file_that_is_replaced_is_read_from_its_start(root):
    machine, later = machine_of(), readings(rows=700, start="2026-04-01", seed=1)
    source = data.open_source(machine.source, data.Access(root))
    ROWS.to_csv(root / "log.csv")
    data.read_range(machine, source, START, START + 600 * MINUTE)
    later.to_csv(root / "log.csv")
    assert as_table(data.read_range(machine, source, later.index[0].value, later.index[-1].value + 1)).equals(
        later
    )


@needs_data
@pytest.mark.parametrize(
    ("pattern", "options"),
    [
        ("skab/*/*.csv", {"sep": ";"}),
        ("3w/*/*.csv.xz", {}),
        ("nab/realKnownCause/*.csv", {}),
        ("smd/train/machine-1-*.xz", {"header": None}),
    ],
)
def test_the_public_data_sets_are_read_as_they_are(pattern, options):
    paths = sorted(DATA.glob(pattern))
    assert paths
    for path in paths:
        expected = pd.read_csv(path, **options)
        selection = {"header": "header" not in options}
        if selection["header"]:
            time = pd.to_datetime(expected.pop(expected.columns[0]))
            expected = expected.mask(expected.abs() > 1e20).groupby(time).last()
        tags = columns_of(path, parse(MachineSource, selection)).numeric
        frame = prepare(DATA, tags=tags, source=selection | {"path": str(path.relative_to(DATA))}).frame
        np.testing.assert_array_equal(frame.values, expected.to_numpy(float), err_msg=path.name)
        if selection["header"]:
            np.testing.assert_array_equal(frame.time, expected.index.as_unit("ns").asi8)
