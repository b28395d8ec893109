import functools

import pytest

from end_to_end.machine import Machine, require_bpf, run_here


@pytest.fixture
def machine(tmp_path):
    require_bpf()
    return Machine(functools.partial(run_here, tmp_path))
