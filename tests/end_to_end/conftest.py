import functools
import os

import pytest

from end_to_end.machine import Machine, run_here


@pytest.fixture
def machine(tmp_path):
    if os.geteuid() != 0 or not os.path.exists("/sys/kernel/btf/vmlinux"):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("loading BPF needs root and a kernel with BTF: run sudo scripts/test")
    return Machine(functools.partial(run_here, tmp_path))
