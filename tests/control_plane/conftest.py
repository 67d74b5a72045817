import sys

import httpx
import pytest

from tagwatch.store import Store
from tagwatch_operator.resources import FLEET, HTTP_PORT, MACHINE, METRICS_PORT
from tests.kube import volumes
from tests.kube.installation import installation
from tests.kube.plant import Plant


@pytest.fixture(scope="package")
def tagwatch(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("each pod needs a loopback address of its own, which only Linux has without root")
    with installation(tmp_path_factory.mktemp("control-plane")) as installed:
        yield installed


class LocalPlant(Plant):
    """Its pods are local processes, so their volumes and ports are in reach."""

    def __init__(self, tagwatch):
        super().__init__(tagwatch.plane.api)
        self.nodes = tagwatch.nodes

    def folder(self, claim):
        return volumes.folder_of(self.nodes.volumes, self.namespace, claim)

    @property
    def store(self):
        return Store(self.folder("tagwatch-default-store") / "default")

    @property
    def servers(self):
        return [running for running in self.nodes.find("server", self.namespace) if not running.ending]

    def ask(self, path, **options):
        url, headers = (
            f"http://{self.servers[0].address}:{HTTP_PORT}{path}",
            {"Authorization": f"Bearer {self.token()}"},
        )
        return httpx.request("POST" if options else "GET", url, headers=headers, trust_env=False, **options)

    def internal(self, path, running=None):
        return httpx.get(
            f"http://{(running or self.servers[0]).address}:{METRICS_PORT}{path}", trust_env=False
        )

    def served(self, server=None):
        machines = self.internal("/served", server).json()["machines"]
        return {name: report["revision"] for name, report in machines.items()}

    def ready(self, *names, within=None):
        """Every wait for Ready also checks that it is true."""
        revisions = super().ready(*names, within=within)
        models = {item["metadata"]["name"]: item["status"].get("model") for item in self.list(MACHINE)}
        answers = [self.served(server) for server in self.servers if server.reported == ("Running", True)]
        for name in names:
            holders = [answer[name] for answer in answers if name in answer]
            assert set(holders) == {models[name]["artifact"]}, (
                f"{name} is Ready, and its servers have {holders}"
            )
        return revisions

    def trainings(self):
        """How many models have been fitted here, by the trainers' own logs."""
        logs = (self.nodes.plane.folder / "pods").glob(f"{self.namespace}.*-train-*/log")
        return sum(log.read_text().count('"reason": "Trained"') for log in logs)

    def describe(self):
        running = self.nodes.find("operator") + self.nodes.find(namespace=self.namespace)
        return "\n".join([super().describe(), *(process.log[-1500:] for process in running)])


@pytest.fixture
def plant(tagwatch):
    plant = LocalPlant(tagwatch)
    yield plant
    tagwatch.nodes.release("operator")
    plant.delete(MACHINE)
    plant.delete(FLEET)
    assert "Traceback" not in "".join(running.log for running in tagwatch.nodes.find("operator"))
