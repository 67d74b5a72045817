"""What `inspect`, the API and the web page tell of a model. It holds no address and no credential."""

from typing import Any

from tagwatch.scoring.model import Model
from tagwatch.scoring.summary import number

_NAMED_TAGS = 5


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


def describe_alarm(model: Model) -> dict[str, Any]:
    """The alarm setting, with the size of fault that it takes in each tag."""
    described, faults = model.alarms.describe(), model.detector.smallest_faults(model.alarms.line.score)
    described["smallestFaults"] = {tag: fault.size for tag, fault in faults.items()}
    if model.detector.erratic:
        described["summary"].append(
            "The machine was erratic in training, so a new load may settle as out of range."
        )
    if dulled := [f"{tag} (±{number(fault.size)})" for tag, fault in faults.items() if fault.dulled]:
        more = f" and {len(dulled) - _NAMED_TAGS} more" if len(dulled) > _NAMED_TAGS else ""
        described["summary"].append(
            f"These tags drifted, stepped or spiked in training, so only large faults in them alarm: "
            f"{', '.join(dulled[:_NAMED_TAGS])}{more}. If that was a fault or a repair, train without it "
            "(training.exclude, training.notBefore)."
        )
    return described
