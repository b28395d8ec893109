import pytest

from end_to_end.machine import Machine
from end_to_end.stack_cases import CASES
from vm.guest import MACHINES

# A case takes two seconds a guest. 6.12 lies between two kernels that run them all, so it runs
# those that depend most on the kernel.
ON_6_12 = ("known_chain", "recursion_2000", "signal_nested", "vdso", "kernel_frames")
RUNS = [
    pytest.param(name, case, id=f"{name}-{case.name}")
    for name in MACHINES
    for case in CASES
    if not case.heavy and (name != "6.12" or case.name in ON_6_12)
]


@pytest.mark.parametrize("name, case", RUNS)
def test_stack(boot, name, case):
    # Emulation makes a sample dear, so there are fewer of them, over a longer spin.
    case.check(Machine(boot(name).run, hz=199, ms=400).record(case.snippet))
