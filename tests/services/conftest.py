import pytest

from servers import Kafka, ZooKeeper
from storms import Storm


@pytest.fixture
def zookeeper(tmp_path):
    with ZooKeeper(tmp_path) as server:
        yield server


@pytest.fixture
def storm(tmp_path, zookeeper):
    with Storm.local(tmp_path, zookeeper) as local:
        yield local


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker
