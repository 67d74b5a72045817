"""Why a pod is not running, read from what Kubernetes says of it."""

from collections.abc import Iterable

from tagwatch_operator.records import Problem
from tagwatch_operator.resources import Json

_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CANNOT_START = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_UNBOUND = ("unbound immediate PersistentVolumeClaims", "persistent volumes to bind")


def refusal(message: str) -> Problem:
    """The API server refused an object, whether from the operator or from a controller."""
    if "quota" in message:
        return Problem("QuotaExceeded", f"{message}; raise the quota, or change the Fleet's resources")
    return Problem("Refused", f"{message}; correct the Fleet, or the namespace's policy")


def unchanged_claim(name: str, message: str) -> Problem:
    cause = message.partition("\n")[0]  # a diff of the whole spec follows
    remedy = f"undo the change to store.volume or, if the claim has no volume yet, kubectl delete pvc {name}"
    return Problem("ClaimNotChanged", f"the store's claim is used as it was: {cause}; {remedy}")


def of_pods(pods: Iterable[Json], section: str) -> Problem | None:
    """`section` is the part of the Fleet that shapes these pods."""
    return next((problem for pod in pods if (problem := _of_pod(pod, section))), None)


def was_out_of_memory(pod: Json) -> bool:
    return any(
        container.get(when, {}).get("terminated", {}).get("reason") == "OOMKilled"
        for container in pod["status"].get("containerStatuses", ())
        for when in ("state", "lastState")
    )


def _without_volume(pod: Json) -> str:
    """The scheduler does not say which claim it is."""
    mounted = (volume.get("persistentVolumeClaim") for volume in pod["spec"]["volumes"])
    claims = " ".join(sorted({claim["claimName"] for claim in mounted if claim}))
    return (
        f"a volume claim has no volume; see kubectl describe pvc {claims}. Make a PersistentVolume for it, "
        "or give the cluster a default StorageClass, or set the Fleet's store.volume.storageClassName"
    )


def _of_pod(pod: Json, section: str) -> Problem | None:
    if "deletionTimestamp" in pod["metadata"]:
        return None
    for condition in pod["status"].get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition.get("reason") == "Unschedulable":
            cause = condition["message"].partition(" preemption:")[0].rstrip(". ")
            if any(words in cause for words in _UNBOUND):
                return Problem("Unschedulable", _without_volume(pod))
            remedy = f"add a node, or change {section} in the Fleet"
            return Problem("Unschedulable", f"no node can run the pod: {cause}; {remedy}")
    for container in pod["status"].get("containerStatuses", ()):
        waiting = container["state"].get("waiting", {})
        if waiting.get("reason") in _IMAGE:
            remedy = f"correct the chart's image and imagePullSecrets, or the Fleet's {section}.image"
            return Problem("ImagePullFailed", f"the image {container['image']} cannot be pulled; {remedy}")
        if waiting.get("reason") in _CANNOT_START:
            return Problem("CannotStart", f"the pod cannot start: {waiting.get('message')}")
        if waiting.get("reason") == "CrashLoopBackOff":
            if was_out_of_memory(pod):
                return Problem(
                    "OutOfMemory", f"the pod runs out of memory; raise {section}.resources in the Fleet"
                )
            return Problem(
                "Crashed", f"the pod keeps crashing; see kubectl logs -p {pod['metadata']['name']}"
            )
    return None
