import re
from pathlib import Path

from tagwatch.spec.load import load


def test_the_examples_in_the_sources_page_are_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "sources.md").read_text()
    (tmp_path / "examples.yaml").write_text("---\n".join(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)))
    loaded = load([tmp_path / "examples.yaml"])
    assert (loaded.problems, len(loaded.machines)) == ([], 2)
