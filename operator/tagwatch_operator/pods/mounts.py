"""The Fleet, its store and its sources, as a pod finds them mounted."""

from dataclasses import dataclass

import orjson

from tagwatch import data
from tagwatch.spec import FleetSpec, Source, parse
from tagwatch.store import Store
from tagwatch_operator import layout
from tagwatch_operator.kube import pod_root


@dataclass(frozen=True)
class Mounts:
    fleet: str
    namespace: str
    spec: FleetSpec
    store: Store
    sources: dict[str, data.Source]

    @classmethod
    def open(cls) -> "Mounts":
        settings = orjson.loads((pod_root() / layout.SETTINGS / "fleet.json").read_bytes())
        name, namespace, spec = settings["name"], settings["namespace"], parse(FleetSpec, settings["spec"])
        sources = {source.name: data.open_source(source, _access(source)) for source in spec.sources}
        return cls(name, namespace, spec, _store(spec, namespace, name), sources)


def _access(source: Source) -> data.Access:
    secrets = pod_root() / layout.source_secret(source) if source.secret_name else None
    return data.Access(folder=pod_root() / layout.source_folder(source), secrets=secrets)


def _store(spec: FleetSpec, namespace: str, fleet: str) -> Store:
    """Each Fleet has a folder of its own, so that no sweep reaches another's models."""
    if bucket := spec.store.s3:
        from tagwatch.store.bucket import BucketBlobs

        secrets = pod_root() / layout.STORE_SECRET if bucket.secret_name else None
        return Store(BucketBlobs(bucket, secrets, prefix=f"{namespace}/{fleet}"))
    return Store(pod_root() / layout.STORE / fleet)
