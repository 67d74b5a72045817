"""The artifact format: safetensors, and a JSON manifest that names them and checksums both."""

import hashlib
from typing import Any

import numpy as np
import orjson
import safetensors.numpy

from tagwatch import __version__
from tagwatch.errors import ArtifactError, SpecError
from tagwatch.scoring.model import Model
from tagwatch.spec import Machine, parse

FORMAT = 1
MANIFEST = "manifest.json"


def encode(model: Model) -> dict[str, bytes]:
    """The artifact's files by name, in the order to write them: the manifest, last, publishes it."""
    tensors = safetensors.numpy.save(
        {name: np.asarray(array, order="C") for name, array in model.tensors.items()}
    )
    digest = hashlib.sha256(tensors).hexdigest()
    # Named by content, so that two trainers of one revision cannot mix their files.
    name = f"model-{digest[:12]}.safetensors"
    manifest = {
        "format": FORMAT,
        "tagwatchVersion": __version__,
        "revision": model.revision,
        # Defaults are spelt out, so that a release with other defaults reads the same model.
        "machine": model.machine.model_dump(mode="json", exclude_none=True),
        "report": model.report,
        "tensors": {"file": name, "sha256": digest},
    }
    manifest["sha256"] = _checksum(manifest)
    return {name: tensors, MANIFEST: orjson.dumps(manifest)}


def decode_manifest(content: bytes) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = orjson.loads(content)
        version = manifest["format"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        raise damaged("its manifest cannot be read") from None
    if version != FORMAT:
        raise ArtifactError(
            f"is in format {version}, and this Tagwatch reads format {FORMAT}; upgrade Tagwatch"
        )
    if manifest.pop("sha256", None) != _checksum(manifest):
        raise damaged("its manifest does not match its checksum")
    return manifest


def decode(manifest: dict[str, Any], tensors: bytes | None) -> Model:
    name = manifest["tensors"]["file"]
    if tensors is None:
        raise damaged(f"{name} is missing")
    if hashlib.sha256(tensors).hexdigest() != manifest["tensors"]["sha256"]:
        raise damaged(f"{name} does not match its checksum")
    try:
        machine = parse(Machine, manifest["machine"], "machine")
    except SpecError as error:
        raise ArtifactError(
            f"was written by Tagwatch {manifest['tagwatchVersion']} ({error}); upgrade"
        ) from None
    return Model(machine, manifest["revision"], safetensors.numpy.load(tensors), manifest["report"])


def damaged(cause: str) -> ArtifactError:
    return ArtifactError(f"is damaged: {cause}; train the machine again, or restore the store from a backup")


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(orjson.dumps(manifest, option=orjson.OPT_SORT_KEYS)).hexdigest()
