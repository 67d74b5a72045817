"""The Fleet resource: connections, storage and capacity."""

from pydantic import Field

from tagwatch.spec.base import Spec
from tagwatch.spec.machine import MachineSpec
from tagwatch.spec.sources import Source


class FleetSpec(Spec):
    sources: list[Source] = Field(min_length=1, max_length=32, description="Where readings come from.")
    defaults: MachineSpec = Field(
        default_factory=MachineSpec, description="Any Machine field. A Machine's own value wins."
    )
