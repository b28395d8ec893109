import pytest

from collector.credentials import make_certificate, make_token
from collector.harness import Collector
from collector.simulated_hosts import SimulatedFleet
from daemon.conftest import host, programs  # noqa: F401


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name, signer in ("ca", ""), ("host", "ca"), ("web1", "ca"), ("stranger", ""):
        make_certificate(folder, name, signer)
    for name in "token", "web2.token":
        make_token(folder / name)
    return folder


@pytest.fixture
def fleet(keys):
    with SimulatedFleet(keys, (keys / "token").read_text().strip()) as fleet:
        yield fleet


@pytest.fixture
def collector(tmp_path, keys):
    collector = Collector(tmp_path, keys)
    yield collector
    collector.kill()
