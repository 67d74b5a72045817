"""What `inspect`, the API and the web page tell of a model. It holds no address and no credential."""

from typing import Any

from tagwatch.scoring.alarm_description import describe_alarm
from tagwatch.scoring.model import Model


def describe(model: Model) -> dict[str, Any]:
    report = model.report
    return {
        "name": model.machine.name,
        "revision": model.revision,
        "created": model.created,
        "trainingHash": model.machine.training_hash,
        "detector": model.spec.detector.kind,
        "tags": model.spec.tags,
        "targetTags": list(model.spec.targets),
        "warmUpRows": model.warm_up,
        "alarm": describe_alarm(model),
        **{
            key: report[key]
            for key in ("data", "thresholds", "scores", "quality", "verdict")
            if key in report
        },
        "spec": model.spec.model_dump(mode="json", exclude_none=True),
    }
