import tempfile
from pathlib import Path

import pytest

from daemon.harness import Host, install_programs
from end_to_end.machine import require_bpf


@pytest.fixture(scope="session")
def programs():
    with tempfile.TemporaryDirectory(prefix="wideprof-programs-") as folder:
        install_programs(Path(folder))
        yield Path(folder)


@pytest.fixture
def host(programs):
    require_bpf()
    with tempfile.TemporaryDirectory(prefix="wideprof-daemon-") as folder:
        host = Host(Path(folder), programs)
        yield host
        host.close()
