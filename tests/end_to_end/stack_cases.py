"""Stacks that are hard to unwind, as cases that this machine and the guests run alike."""

import functools
import re
from signal import SIGPROF

from end_to_end.machine import Cases
from end_to_end.recording import CHAIN, total

CASES = Cases()
DEPTH_LIMIT = 4096
LINKERS = ("bfd", "gold", "lld")


def add_chains(name, command, *chains):
    process = command.split()[0]
    CASES.add(f"record -- {command}", name)(lambda found: found.expect_chains(process, *chains))


def recursion_chain(depth):
    return f"main {'Even Odd ' * (depth // 2)}Leaf"


add_chains("known_chain", "chain $MS", CHAIN)
add_chains("recursion_100", "recursion 100 $MS", recursion_chain(100))
add_chains("recursion_300", "recursion 300 $MS", recursion_chain(300))
add_chains("recursion_2000", "recursion 2000 $MS", recursion_chain(2000))
add_chains("noreturn", "noreturn $MS", "main Run EndsInCall SpinAndExit")
add_chains("signal_plain", "signals plain $MS", "main Raise * Handler")
add_chains("signal_nested", "signals nested $MS", "main Raise * OuterHandler * Handler")
add_chains("signal_altstack", "signals altstack $MS", "main Raise * Handler")
add_chains("signal_at_first_byte", "signals fault $MS", "main Fault * Handler")
add_chains("frame_pointers_and_libc", "frame_pointers $MS", CHAIN)


@CASES.add("record -- recursion 6000 $MS")
def recursion_6000_is_truncated(found):
    found.expect_no_wrong_frame("recursion", recursion_chain(6000))
    spinning = [stack for stack in found.of("recursion") if "Leaf" in stack.user]
    truncated = [stack for stack in spinning if stack.end == "truncated"]
    # Until the tables are there, so deep a stack can be more than is copied.
    assert "complete" not in {stack.end for stack in spinning}
    assert total(spinning) - total(truncated) <= found.info["stacks"]["finished_late"] + 2
    assert {len(stack.user) for stack in truncated} == {DEPTH_LIMIT}
    assert found.info["stacks"]["truncated"] >= total(truncated) >= found.enough(0.5)


def in_plt_stub(process, found):
    found.expect_chains(process, "main Run CallStub *")
    assert max(found.of(process), key=lambda stack: stack.samples).user[-2] == "CallStub"


for linker in LINKERS:
    check = functools.partial(in_plt_stub, f"{linker}_plt")
    CASES.add(f"record -- {linker}_plt $MS || [ $? = {SIGPROF:d} ]", f"plt_{linker}")(check)


@CASES.add("LD_BIND_NOT=1 record -- library_calls abs $MS")
def lazy_binding(found):
    found.expect_chains("library_calls", "main CallUnbound *")


@CASES.add("record -- library_calls clock $MS")
def vdso(found):
    found.expect_chains("library_calls", "main ReadClock *")
    below_libc = [s for s in found.of("library_calls") if "ReadClock" in s.user[:-2]]
    assert total(below_libc) >= found.enough(0.5)


@CASES.add("record -- library_calls read $MS")
def kernel_frames(found):
    found.expect_chains("library_calls", "main ReadZeros *")
    reading = [s for s in found.of("library_calls") if "vfs_read_[k]" in s.kernel]
    assert total(reading) >= found.enough()
    for stack in reading:
        assert stack.end != "complete" or "ReadZeros" in stack.user or "main" not in stack.user
        assert "ksys_read_[k]" in stack.kernel[: stack.kernel.index("vfs_read_[k]")]
        assert "perf_swevent_hrtimer_[k]" not in stack.kernel, "the sampling interrupt shows"


@CASES.add("record -- realign $MS")
def realigned_stack(found):
    outer = "main Run CompilerAligned HandAligned"
    found.expect_chains("realign", outer, f"{outer} Leaf", spins=0.25)


LINKED = [f"{linker}_{form}" for linker in LINKERS for form in ("pie", "nopie", "static", "shared")]


@CASES.add(f"record -- sh -c 'for p in {' '.join(LINKED)}; do $p $0; done' $((MS / 4))")
def every_linker_and_form(found):
    for process in LINKED:
        found.expect_chains(process, CHAIN, spins=0.25)


@CASES.add("record -- sh -c 'chain $0; stripped $0' $MS")
def stripped_binary(found):
    found.expect_complete("stripped")
    named, bare = (max(found.of(name), key=lambda s: s.samples) for name in ("chain", "stripped"))
    assert len(bare.user) == len(named.user)
    for name, frame in zip(named.user, bare.user):
        if name in CHAIN.split() or name == "_start":
            assert re.fullmatch(r"\[stripped\+0x[0-9a-f]+\]", frame)
        else:
            assert frame == name


def add_outsized(name, prepare, process, chain):
    snippet = f"""
        {prepare}
        start_recording -p $$
        {process} $((MS * 3))
        print_memory
        chain $MS
        print_memory
        stop_recording
    """

    @CASES.add(snippet, name, heavy=bool(prepare))
    def check(found):
        found.expect_no_wrong_frame(process, chain)
        found.expect_complete(process, share=0.5)
        found.expect_chains("chain", CHAIN)
        found.expect_memory_within_budget()


add_outsized("three_million_rows", "", "many_rows", "main Run Table")
add_outsized("twenty_thousand_frame_sizes", "", "many_sizes", "main Run Table")
add_outsized("padded_to_2_gb", "pad_chain_to 2G", "padded", CHAIN)


# At 999 Hz and 200 ms, that is 120,000 samples.
@CASES.add(
    "HZ=$((HZ * 10)); record -- sh -c 'many_stacks $0 & many_stacks $0; wait' $((MS * 30))",
    heavy=True,
)
def one_hot_stack_among_100000(found):
    stacks = found.of("many_stacks")
    paths = set()
    for stack in stacks:
        path = [frame for frame in stack.user if frame in ("Zero", "One")]
        assert stack.could_be_in(" ".join(["main Run", *path, "Leaf"])) or stack.could_be_in(
            "main Run Hot"
        )
        if stack.end == "complete" and "Leaf" in stack.user:
            assert len(path) == 32
            assert all(path[at : at + 8].count("One") % 2 == 0 for at in range(0, 32, 8))
            paths.add(tuple(path))
    found.expect_complete("many_stacks")

    (event,) = found.info["events"]
    assert event["samples"] == total(found.stacks)
    assert event["lost"] == sum(event["lost_by_reason"].values())
    taken = sum(found.printed("cpu_us")) / 1e6 * found.hz * 10
    assert abs(event["samples"] + event["lost"] - taken) <= 0.05 * taken
    assert len(paths) + event["lost"] >= 0.75 * taken
    hot = total(stack for stack in stacks if "Hot" in stack.user)
    assert abs(hot / total(stacks) - 0.1) <= 0.02
