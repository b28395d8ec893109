import pytest

from end_to_end.recording import total
from end_to_end.stack_cases import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_stack(machine, case):
    case.check(machine.record(case.snippet))


def test_openssl_assembly(machine):
    # The mask hides the SHA instructions, whose code leaves the stack alone.
    found = machine.record(
        "OPENSSL_ia32cap=':~0x20000000' record -- openssl speed -seconds 1 -bytes 16384 sha256"
    )
    found.expect_complete("openssl")
    stacks = [stack for stack in found.of("openssl") if stack.end == "complete"]
    hashing = [stack for stack in stacks if "EVP_Digest" in stack.user]
    assert total(hashing) >= 0.8 * total(stacks)
    assert len({stack.user[: stack.user.index("EVP_Digest")] for stack in hashing}) == 1


def test_bzip2_has_more_stack_than_perf_copies(machine):
    found = machine.record("head -c 2M /dev/urandom >noise; record -- bzip2 noise")
    found.expect_complete("bzip2")
    compressing = [stack for stack in found.of("bzip2") if "BZ2_bzCompress" in stack.user]
    assert total(compressing) >= 0.8 * total(found.of("bzip2"))
