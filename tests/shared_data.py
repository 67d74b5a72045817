"""Public data sets that may not be distributed with the project; see docs/accuracy.md."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("TAGWATCH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the public data sets are absent; point TAGWATCH_TEST_DATA at them"
)
