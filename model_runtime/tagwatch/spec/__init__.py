"""The one description of every field of a Machine and a Fleet. It imports neither NumPy nor Kubernetes."""

from tagwatch.spec.base import parse
from tagwatch.spec.durations import Duration, nanoseconds
from tagwatch.spec.fleet import FleetSpec
from tagwatch.spec.machine import API_VERSION, Machine, MachineSpec
from tagwatch.spec.resolve import resolve
from tagwatch.spec.sources import Source

__all__ = [
    "API_VERSION",
    "Duration",
    "FleetSpec",
    "Machine",
    "MachineSpec",
    "Source",
    "nanoseconds",
    "parse",
    "resolve",
]
