"""Who may do what: a Machine's author, and Tagwatch's own accounts."""

import pytest
import yaml

from tagwatch_operator.resources import BUDGET, FLEET, ROLE
from tests.kube.client import CHART, QUOTA, Refused
from tests.kube.plant import TAGS, claim, fleet, machine, manifest, readings


def test_a_machines_author_reaches_no_secret_no_fleet_and_nothing_outside_the_source(plant):
    plant.kubectl("create", "rolebinding", "author", "--clusterrole=tagwatch-edit", "--user=author")
    plant.add(claim("exports"))
    plant.until(plant.folder("exports").exists)
    outside = plant.folder("exports").with_name(f"{plant.namespace}.csv")
    readings(TAGS).to_csv(outside)
    (plant.folder("exports") / "link.csv").symlink_to(outside)
    defaults = {"tags": TAGS, "detector": {"linear": {}}}
    plant.add(fleet(sources=[{"name": "exports", "files": {"claimName": "exports"}}], defaults=defaults))
    plant.rolled_out()

    for verb, resource in [
        ("get", "secrets"),
        ("patch", "fleets"),
        ("create", "modelrevisions"),
        ("create", "pods"),
    ]:
        with pytest.raises(Refused):
            plant.kubectl("--as=author", "auth", "can-i", verb, resource)
    with pytest.raises(Refused):
        plant.kubectl("--as=author", "auth", "can-i", "patch", "machines", "--subresource=status")

    wrong = {
        "above": ({"source": {"path": f"../{outside.name}"}}, "InvalidSpec"),
        "by-variable": ({"source": {"path": "${up}/x.csv"}, "vars": {"up": ".."}}, "InvalidSpec"),
        "absolute": ({"source": {"path": str(outside)}}, "InvalidSpec"),
        "own-secret": ({"source": {"path": "x.csv", "secretName": "tagwatch-default-token"}}, "InvalidSpec"),
        "own-query": ({"source": {"path": "x.csv", "query": "up"}}, "InvalidSpec"),
        "own-code": ({"source": {"path": "x.csv"}, "runningWhen": "open('x')"}, "InvalidSpec"),
        "own-image": ({"source": {"path": "x.csv"}, "training": {"image": "mine"}}, "InvalidSpec"),
        "link": ({"source": {"path": "link.csv"}}, "BadData"),
    }
    documents = yaml.safe_dump_all(machine(name, **spec) for name, (spec, _) in wrong.items())
    plant.kubectl("--as=author", "create", "--filename=-", stdin=documents)
    for name, (_, reason) in wrong.items():
        plant.reason(name, reason)
    assert plant.store.machines() == []


def _granted(role):
    return {
        (resource, verb) for rule in role["rules"] for resource in rule["resources"] for verb in rule["verbs"]
    }


def _used(audit, account):
    used = set()
    for entry in audit:
        if entry["user"]["username"].endswith(account):
            resource = "/".join(
                filter(None, (entry["objectRef"]["resource"], entry["objectRef"].get("subresource")))
            )
            used.add((resource, entry["verb"]))
            if entry["responseStatus"]["code"] == 201:  # an apply that made the object
                used.add((resource, "create"))
    return used


def test_each_role_has_exactly_the_verbs_that_are_used(plant, tagwatch):
    plant.add(manifest("ResourceQuota", "full", spec={"hard": {"pods": "0"}}))
    plant.until(lambda: plant.get(QUOTA, "full")["status"].get("used"))
    store = {"volume": {"accessMode": "ReadWriteMany"}, "gracePeriod": "1s"}
    plant.add(fleet(store=store, serving={"replicas": 2}), machine("a"))
    plant.reason("a", "QuotaExceeded")
    plant.change("a", tags=TAGS[:2])  # the first revision and its Job are deleted
    plant.change_fleet(serving={"replicas": 1})
    tagwatch.nodes.file_size_limit = 1500  # the operator hands a dead trainer's work back
    plant.delete(QUOTA, "full")
    plant.ready("a")
    assert not plant.list(BUDGET)

    roles = {name: plant.get(ROLE, f"tagwatch-default-{name}") for name in ("trainer", "server")}
    roles["operator"] = yaml.safe_load(
        plant.kubectl("get", "clusterrole", "tagwatch-operator", "--output=yaml")
    )
    plant.until(lambda: ("modelrevisions", "list") in _used(tagwatch.plane.audit(), "-server"))
    audit = tagwatch.plane.audit()
    assert {name: _used(audit, f"-{name}") for name in roles} == {
        name: _granted(role) for name, role in roles.items()
    }


def test_with_a_list_of_namespaces_the_operator_has_no_cluster_wide_rights(plant, tagwatch):
    tagwatch.install(f"namespaces={{{plant.namespace}}}", "networkPolicy.enabled=true")
    try:
        plant.add(fleet(), machine("a"))
        plant.ready("a")
        assert "tagwatch-fleets" in plant.kubectl("get", "networkpolicies")
        with pytest.raises(Refused):
            account = "system:serviceaccount:tagwatch-system:tagwatch-operator"
            plant.kubectl(f"--as={account}", "auth", "can-i", "list", FLEET.plural, "--all-namespaces")
    finally:
        tagwatch.install()


@pytest.mark.parametrize("version", [3, 4])
def test_the_chart_refuses_a_misspelt_value_and_passes_the_image_on(tagwatch, version):
    def rendered(*values):
        options = (f"--set={value}" for value in values)
        return tagwatch.system.helm("template", CHART, "--kube-version=1.34.0", *options, version=version)

    with pytest.raises(Refused, match="namespace"):
        rendered("namespace=plant")
    digest = "sha256:" + "0" * 64
    text = rendered(
        "image.repository=registry.example/tagwatch",
        f"image.digest={digest}",
        "imagePullSecrets[0].name=pull",
    )
    assert f"--image=registry.example/tagwatch@{digest}" in text
    assert "--image-pull-secret=pull" in text
