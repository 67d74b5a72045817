import os

import pytest

from tagwatch_operator.resources import FLEET
from tests.kube import real
from tests.kube.client import NAMESPACE


def _skip(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="package")
def system():
    if not real.CONTEXT:
        _skip("these tests need real pods; run `make test-cluster`")
    with real.installed() as namespace:
        yield namespace


@pytest.fixture
def one_node_cluster():
    if not real.NODE_ADDRESS:
        _skip("this test needs the node's own address and disks, so it runs only on the one-node cluster")


@pytest.fixture
def plant(system):
    plant = real.RealPlant(system)
    yield plant
    plant.delete(FLEET)
    plant.delete(NAMESPACE, plant.namespace)
