"""The generated files, and the layout that they and the packaging rely on."""

import inspect
import re
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

from tagwatch import __version__
from tagwatch.spec import FleetSpec, parse, resolve
from tagwatch_operator.decisions import readiness
from tagwatch_operator.generate.crds import RESOURCES, definition
from tagwatch_operator.generate.files import generated
from tagwatch_operator.generate.schema import inlined, structural

ROOT = Path(__file__).parents[2]


def fields(schema, path=""):
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", field
        yield from fields(field, f"{path}.{name}")
    for key in ("items", "additionalProperties"):
        yield from fields(schema[key], f"{path}[]") if key in schema else ()


def test_the_generated_files_are_up_to_date():
    stale = [path for path, text in generated().items() if (ROOT / path).read_text(encoding="utf-8") != text]
    assert stale == [], "run `make generate`"


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda resource: resource.kind.name)
def test_every_field_is_described_and_none_has_a_default_that_would_hide_the_fleets(resource):
    found = dict(fields(definition(resource)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]))
    assert [path for path, field in found.items() if not field.get("description")] == []
    assert {path for path, field in found.items() if "default" in field} <= {
        ".spec",
        ".spec.fleet",
        ".status",
    }


def test_a_check_that_a_crd_cannot_express_is_an_error_and_not_dropped():
    class Odd(BaseModel):
        pair: tuple[int, str]

    with pytest.raises(NotImplementedError, match=r"spec\.pair: prefixItems"):
        structural(inlined(Odd), "spec")


def test_the_chart_has_the_packages_version():
    assert yaml.safe_load((ROOT / "charts/tagwatch/Chart.yaml").read_text())["appVersion"] == __version__


def test_no_source_root_is_a_package_for_one_would_hide_pythons_operator_module():
    assert list(ROOT.glob("operator/__init__.py")) + list(ROOT.glob("model_runtime/__init__.py")) == []


def test_every_reason_that_a_condition_can_have_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "operator").rglob("*.py"))
    reasons = set(re.findall(r'(?:Problem\(|_Lacking\(|Summary\(\w+, )\s*"([A-Z]\w+)"', source))
    reasons |= set(re.findall(r'reason = "(\w+)"', (ROOT / "model_runtime/tagwatch/errors.py").read_text()))
    reasons |= set(re.findall(r'"([A-Z]\w+)"', inspect.getsource(readiness))) - {"Trained", "Rejected"}
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/troubleshooting.md").read_text()))
    assert len(reasons) > 25
    assert reasons - documented == set()


@pytest.mark.parametrize("page", ["docs/install.md", "charts/tagwatch/templates/NOTES.txt"])
def test_the_examples_are_valid(page):
    example = re.search(r"apiVersion: tagwatch.*?(?=```|EOF)", (ROOT / page).read_text(), re.DOTALL)[0]
    fleet, *machines = yaml.safe_load_all(example)
    spec = parse(FleetSpec, fleet["spec"])
    assert all(resolve(machine, spec).spec.tags for machine in machines)
