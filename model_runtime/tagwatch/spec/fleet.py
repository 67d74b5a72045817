"""The Fleet resource: connections, storage and capacity."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from tagwatch.spec.base import Spec, Text
from tagwatch.spec.durations import Duration, PositiveDuration
from tagwatch.spec.machine import MachineSpec
from tagwatch.spec.sources import Bucket, Source

_QUANTITY = r"^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$"

ObjectName = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)]
Quantity = Annotated[
    str,
    Field(pattern=_QUANTITY, coerce_numbers_to_str=True),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": _QUANTITY, "maxLength": 32}),
]


class Volume(Spec):
    """A volume claim. The one that the operator makes outlives the Fleet."""

    claim_name: ObjectName | None = Field(
        None, description="A claim of your own; the other fields then do nothing."
    )
    size: Quantity = Field("10Gi", description="The claim's size.")
    storage_class_name: ObjectName | None = Field(None, description="Left out: the cluster's default class.")
    access_mode: Literal["ReadWriteOnce", "ReadWriteMany"] = Field(
        "ReadWriteOnce", description="With `ReadWriteOnce`, all of the Fleet's pods run on one node."
    )


class ModelStore(Spec):
    choice = ("volume", "s3")

    volume: Volume | None = Field(None, description=Volume.__doc__)
    s3: Bucket | None = Field(None, description="A bucket. Models go below `<url>/<namespace>/<fleet>`.")
    grace_period: Duration = Field(
        Duration.parse("7d"), description="A model that no revision names is swept once it is this old."
    )


class Resources(Spec):
    requests: dict[Text, Quantity] = Field({}, max_length=16, description="As in a container.")
    limits: dict[Text, Quantity] = Field({}, max_length=16, description="As in a container.")


class PodSettings(Spec):
    image: Text | None = Field(
        None, description="Another image than the chart's, such as one built for CUDA."
    )
    resources: Resources | None = Field(
        None, description="Replaces the default. Threads follow the CPU limit, or else the request."
    )
    labels: dict[Text, Text] = Field(
        {}, max_length=64, description="For the pods and their Job or Deployment."
    )
    annotations: dict[Text, Text] = Field({}, max_length=64, description="For the pods.")
    node_selector: dict[Text, Text] = Field({}, max_length=64, description="As in a pod.")
    tolerations: list[dict[str, Any]] = Field([], max_length=64, description="As in a pod.")
    affinity: dict[str, Any] = Field({}, description="As in a pod.")
    priority_class_name: ObjectName | None = Field(None, description="As in a pod.")
    runtime_class_name: ObjectName | None = Field(None, description="As in a pod.")
    security_context: dict[str, Any] | None = Field(
        None, description="Replaces the pod's default `fsGroup`. On OpenShift, set it to `{}`."
    )


class FleetTraining(PodSettings):
    max_jobs: int = Field(4, ge=1, le=1000, description="The most Jobs that run at once.")
    machines_per_job: int = Field(64, ge=1, le=1000, description="The most machines that share a Job.")
    timeout: PositiveDuration = Field(Duration.parse("6h"), description="How long a Job may take.")
    history_limit: int = Field(3, ge=1, le=50, description="Models kept for each Machine to roll back to.")


class FleetServing(PodSettings):
    replicas: int = Field(1, ge=1, le=20, description="Servers. Each holds the whole Fleet.")
    token_secret_name: ObjectName | None = Field(
        None, description="A Secret whose key `token` opens the API. Left out, the operator makes one."
    )
    metric_labels: list[Text] = Field([], max_length=16, description="Machine labels to copy onto metrics.")


class FleetSpec(Spec):
    rules = (
        ("self.sources.all(a, self.sources.exists_one(b, a.name == b.name))", "two sources share a name"),
    )

    sources: list[Source] = Field(min_length=1, max_length=32, description="Where readings come from.")
    defaults: MachineSpec = Field(
        default_factory=MachineSpec, description="Any Machine field. A Machine's own value wins."
    )
    store: ModelStore = Field(
        default_factory=ModelStore, description="Where models are kept; a volume if left out."
    )
    training: FleetTraining = Field(default_factory=FleetTraining, description="The training Jobs.")
    serving: FleetServing = Field(default_factory=FleetServing, description="The servers.")

    @model_validator(mode="after")
    def _check_source_names(self) -> Self:
        names = [source.name for source in self.sources]
        if len(set(names)) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"two sources are called {repeated!r}; rename one")
        return self
