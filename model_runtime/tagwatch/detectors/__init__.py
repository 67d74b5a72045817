"""Fitted detectors. Each is imported only when a model needs it, since some are costly to load."""

from importlib import import_module

from tagwatch.detectors.contract import Detection, Detector, Tensors
from tagwatch.spec import MachineSpec

__all__ = ["Detection", "Detector", "Tensors", "restore"]


def restore(spec: MachineSpec, tensors: Tensors) -> Detector:
    kind = spec.detector.kind
    detector: type[Detector] = getattr(import_module(f"{__name__}.{kind}"), kind.capitalize())
    return detector(spec, tensors)
