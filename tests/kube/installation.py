"""Tagwatch installed by its chart on a control plane of its own."""

from contextlib import contextmanager
from dataclasses import dataclass

from tests.kube.client import CHART
from tests.kube.control_plane import ControlPlane
from tests.kube.nodes import Nodes
from tests.kube.plant import Plant


@dataclass
class Installation:
    plane: ControlPlane
    nodes: Nodes
    system: Plant  # the operator's namespace

    def install(self, *values, version=4):
        self.system.helm(
            "upgrade",
            "--install",
            "--reset-values",
            "tagwatch",
            CHART,
            *(f"--set={value}" for value in values),
            version=version,
        )
        self.system.kubectl("rollout", "status", "deployment", "--timeout=120s")

    def uninstall(self, version=4):
        self.system.helm("uninstall", "tagwatch", version=version)
        self.system.until(lambda: not self.nodes.find("operator"))

    def restart_operator(self):
        self.nodes.kill("operator")
        self.system.until(self.operator_is_ready, within=120)

    def operator_is_ready(self):
        return any(self.nodes.probe(running) for running in self.nodes.find("operator"))

    @property
    def operator(self):
        (running,) = self.nodes.find("operator")
        return running


@contextmanager
def installation(folder, *, fresh=False):
    with ControlPlane(folder) as plane, Nodes(plane, fresh=fresh) as nodes:
        installed = Installation(plane, nodes, Plant(plane.api, "tagwatch-system"))
        installed.install()
        # The garbage collector looks for new kinds only every half minute.
        plane.start_controllers()
        yield installed
