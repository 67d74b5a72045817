"""The operator's copy of its own resources, fed by watches, by its own writes and by full listings."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from tagwatch_operator.control.queue import Key
from tagwatch_operator.kube import ApiError, Kube
from tagwatch_operator.resources import RETRAIN_ANNOTATION, Json, Kind

_METADATA = ("name", "namespace", "uid", "generation", "resourceVersion", "labels", "ownerReferences")


def key_of(resource: Json) -> Key:
    return resource["metadata"]["namespace"], resource["metadata"]["name"]


def _version(resource: Json) -> int:
    return int(resource["metadata"]["resourceVersion"])


class Cache:
    """One kind, grouped by a parent. `changed` is told of each change, with the resource before and after."""

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        parent: Callable[[Json], str],
        changed: Callable[[Json | None, Json | None], None],
    ) -> None:
        self.kind = kind
        self.items: dict[Key, Json] = {}
        self._kube, self._parent, self._changed = kube, parent, changed
        self._children: defaultdict[Key, dict[str, Json]] = defaultdict(dict)
        self._gone: set[str] = set()  # UIDs, so that a late event or listing brings nothing back

    def children(self, parent: Key) -> Iterable[Json]:
        return self._children.get(parent, {}).values()

    def put(self, resource: Json) -> None:
        if "deletionTimestamp" in resource["metadata"]:
            self.drop(resource)
            return
        key = key_of(resource)
        before = self.items.get(key)
        if resource["metadata"]["uid"] in self._gone or (before and _version(before) >= _version(resource)):
            return
        if before:
            self._forget(before)
        after = self.items[key] = _slim(resource)
        self._children[key[0], self._parent(after)][key[1]] = after
        self._changed(before, after)

    def drop(self, resource: Json) -> None:
        self._gone.add(resource["metadata"]["uid"])
        before = self.items.get(key_of(resource))
        if before and before["metadata"]["uid"] == resource["metadata"]["uid"]:
            self._forget(before)
            self._changed(before, None)

    async def refresh(self, key: Key) -> Json | None:
        """Read one resource again, when acting on an old copy would do harm."""
        before = self.items.get(key)
        if live := await self._kube.get(self.kind, *key):
            self.put(live)
        elif before:
            self.drop(before)
        return self.items.get(key)

    async def write_status(self, resource: Json, status: Json) -> None:
        try:
            self.put(await self._kube.write_status(self.kind, resource, status))
        except ApiError as error:
            if error.status in (404, 409):
                await self.refresh(key_of(resource))
            raise

    async def resync(self, namespaces: Iterable[str | None]) -> None:
        """List everything: a watch that was broken never reports the deletions that it missed."""
        missing, long_gone = dict(self.items), set(self._gone)
        for namespace in namespaces:
            async for page in self._kube.pages(self.kind, namespace):
                for resource in page["items"]:
                    missing.pop(key_of(resource), None)
                    self.put(resource)
        self._gone -= long_gone
        for resource in missing.values():
            self.drop(resource)

    def _forget(self, resource: Json) -> None:
        namespace, name = key_of(resource)
        parent = namespace, self._parent(resource)
        del self.items[namespace, name], self._children[parent][name]
        if not self._children[parent]:
            del self._children[parent]


def _slim(resource: Json) -> Json:
    """Without managed fields, others' annotations and a revision's resolved spec: most of the bytes."""
    given = resource["metadata"]
    metadata = {key: given[key] for key in _METADATA if key in given}
    if request := given.get("annotations", {}).get(RETRAIN_ANNOTATION):
        metadata["annotations"] = {RETRAIN_ANNOTATION: request}
    spec = resource["spec"] | ({"resolved": {}} if resource["kind"] == "ModelRevision" else {})
    return resource | {"metadata": metadata, "spec": spec}
