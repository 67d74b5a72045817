"""Model artifacts, at `<machine>/<revision>/` on a folder or in a bucket. They are never changed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, environ
from pathlib import Path
from typing import Any

from tagwatch.errors import ArtifactError, NotFound, suggestion
from tagwatch.scoring.model import Model
from tagwatch.spec import parse
from tagwatch.spec.sources import Bucket
from tagwatch.store import artifacts
from tagwatch.store.blobs import Blobs
from tagwatch.store.folder import Folder

_PART = re.compile(r"[a-z0-9][-a-zA-Z0-9.]{0,252}")


class Store:
    def __init__(self, place: Blobs | Path) -> None:
        self.blobs: Blobs = Folder(place) if isinstance(place, Path) else place

    def publish(self, model: Model) -> bool:
        """False if that revision was already published, in which case the first one stands."""
        folder = _folder(model.machine.name, model.revision)
        created = False
        for name, content in artifacts.encode(model).items():
            created = self.blobs.create(f"{folder}/{name}", content)
        return created

    def manifest(self, machine: str, revision: str) -> dict[str, Any]:
        content = self.blobs.read(f"{_folder(machine, revision)}/{artifacts.MANIFEST}")
        if content is None:
            raise NotFound(
                f"the store has no revision {revision!r}; {suggestion(revision, self.revisions(machine))}"
            )
        with _naming(revision):
            return artifacts.decode_manifest(content)

    def load(self, machine: str, revision: str | None = None) -> Model:
        """Load a revision, or else the newest."""
        revision = revision or self.newest(machine)
        manifest = self.manifest(machine, revision)
        tensors = self.blobs.read(f"{_folder(machine, revision)}/{manifest['tensors']['file']}")
        with _naming(revision):
            return artifacts.decode(manifest, tensors)

    def newest(self, machine: str) -> str:
        if revisions := self.revisions(machine):
            return revisions[-1]
        others = self.machines()
        hint = suggestion(machine, others) if others else "train it first, or check the store's path"
        raise NotFound(f"the store {self.blobs} has no model of this machine; {hint}")

    def revisions(self, machine: str) -> list[str]:
        """The machine's published revisions, oldest first."""
        return self.catalogue(machine).get(machine, []) if _PART.fullmatch(machine) else []

    def machines(self) -> list[str]:
        return list(self.catalogue())

    def catalogue(self, prefix: str = "") -> dict[str, list[str]]:
        """Every machine's published revisions, oldest first, from one listing."""
        found: dict[str, list[str]] = {}
        for parts in sorted(key.split("/") for key in self.blobs.keys(prefix)):
            if len(parts) == 3 and parts[2] == artifacts.MANIFEST and all(map(_PART.fullmatch, parts)):
                found.setdefault(parts[0], []).append(parts[1])
        return found

    def delete(self, machine: str, revision: str) -> None:
        # The manifest goes first, so that an interruption leaves nothing that looks published.
        keys = self.blobs.keys(_folder(machine, revision))
        for key in sorted(keys, key=lambda key: not key.endswith(f"/{artifacts.MANIFEST}")):
            self.blobs.delete(key)


def open_store(place: str | PathLike[str]) -> Store:
    """A folder, or `s3://bucket/prefix` with the usual AWS_ variables for its keys, endpoint and region."""
    if not str(place).startswith("s3://"):
        return Store(Path(place).expanduser())
    from tagwatch.store.bucket import BucketBlobs

    settings = {
        "url": place,
        "endpoint": environ.get("AWS_ENDPOINT_URL"),
        "region": environ.get("AWS_REGION"),
    }
    return Store(BucketBlobs(parse(Bucket, settings, "store"), None))


def _folder(machine: str, revision: str) -> str:
    if not (_PART.fullmatch(machine) and _PART.fullmatch(revision)):
        raise NotFound(f"the store has no revision {revision!r} of {machine!r}; check the names")
    return f"{machine}/{revision}"


@contextmanager
def _naming(revision: str) -> Iterator[None]:
    try:
        yield
    except ArtifactError as error:
        raise ArtifactError(f"the model {revision} {error}") from None
