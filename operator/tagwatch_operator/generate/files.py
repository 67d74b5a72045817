"""Every generated file, by its path in a checkout."""

import json

import yaml

from tagwatch_operator.generate import crds, reference

_NOTICE = "# Written by `make generate` from the pydantic models.\n"


def generated() -> dict[str, str]:
    files = {"docs/fields.md": reference.page()}
    for resource in crds.RESOURCES:
        unshared = json.loads(json.dumps(crds.definition(resource)))  # or YAML would write aliases
        text = _NOTICE + yaml.safe_dump(unshared, sort_keys=False, width=110)
        # Helm never upgrades what is in a chart's crds/ folder, so a template includes these.
        for folder in ("crds", "charts/tagwatch/definitions"):
            files[f"{folder}/{resource.kind.plural}.yaml"] = text
    return files
