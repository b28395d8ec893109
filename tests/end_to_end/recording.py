"""What a snippet recorded, and the checks that tests make on it.

A chain is the workload's own functions from the outermost in, with * for one or more frames of
libraries: "main Run * Compare".
"""

import itertools
import json
import math
import re
from dataclasses import dataclass

from reading.dump import read_samples

CHAIN = "main Run LargeFrame VariableFrame * Compare Leaf"
TWIN_A = "main Run SpinA"
TWIN_B = "main Run SpinB"
WRONG_FRAMES = "stacks that never were"

# Chance exceeds this many standard deviations about once in 150,000 checks.
_SIGMAS = 4.5
_OWN = re.compile(r"main|[A-Z][a-z]\w*")
# Where a process or a thread begins. Without its debug file, glibc has no names for some of them.
_ROOT = re.compile(r"_start|_dl_start_user|_*clone3?|thread_start|\[(ld-linux|libc\.so).*")


@dataclass(frozen=True)
class Stack:
    process: str
    end: str  # "complete", "truncated" or "broken"
    user: tuple[str, ...]  # outermost first
    kernel: tuple[str, ...]
    samples: int

    @classmethod
    def parse(cls, line):
        path, samples = line.rsplit(" ", 1)
        process, *frames = path.split(";")
        end = frames.pop(0)[1:-1] if frames[:1] in (["[truncated]"], ["[broken]"]) else "complete"
        user = tuple(itertools.takewhile(lambda frame: not frame.endswith("_[k]"), frames))
        kernel = tuple(frames[len(user) :])
        assert all(frame.endswith("_[k]") for frame in kernel), line
        return cls(process, end, user, kernel, int(samples))

    def shape(self):
        """The user frames, written as a chain."""
        runs = itertools.groupby(self.user, lambda frame: bool(_OWN.fullmatch(frame)))
        return " ".join(" ".join(frames) if own else "*" for own, frames in runs)

    def could_be_in(self, chain):
        """Whether a thread on its way along the chain, calling libraries, can have this stack."""
        shape = self.shape().removesuffix("*").rstrip()
        if self.end != "complete":
            return not shape or f" {shape} " in f" * {chain} "
        if self.user and not _ROOT.fullmatch(self.user[0]):
            return False
        if not shape:
            return True
        # glibc puts three frames above main and two above a thread's function.
        first = chain.split()[0]
        depth = 3 if first == "main" else 2
        return f"* {chain} ".startswith(f"{shape} ") and self.user.index(first) == depth


def total(stacks):
    return sum(stack.samples for stack in stacks)


def _heaviest(stacks):
    chosen = sorted(stacks, key=lambda stack: -stack.samples)[:6]
    return "".join(f"\n{s.samples} {s.process} {s.end} {';'.join(s.user)[-400:]}" for s in chosen)


def expect_share(part, whole, share):
    error = _SIGMAS * math.sqrt(share * (1 - share) / whole)
    assert abs(part / whole - share) <= error, f"{part} of {whole} is not {share:.0%}"


class Recording:
    def __init__(self, result, hz, ms):
        self.result = result
        self.hz = hz
        self.ms = ms
        self.info = json.loads(result.files["info"])
        lines = result.files["folded"].decode(errors="replace").split("\n")[:-1]
        self.stacks = [Stack.parse(line) for line in lines]

    def samples(self):
        return list(read_samples(self.result.files["profile.wprof"]))

    def printed(self, name):
        """The numbers that the snippet and its workloads printed as NAME=NUMBER."""
        return [int(number) for number in re.findall(rf"^{name}=(\d+)$", self.result.stdout, re.M)]

    def of(self, process):
        return [stack for stack in self.stacks if stack.process == process]

    def processes(self):
        return {stack.process for stack in self.stacks}

    def count(self, process, chain):
        """Samples with a complete stack that is exactly this chain."""
        complete = (stack for stack in self.of(process) if stack.end == "complete")
        return total(stack for stack in complete if stack.shape() == f"* {chain}")

    def enough(self, spins=1):
        """The fewest samples that so many spins of $MS give. A busy hypervisor swallows some."""
        return 0.7 * spins * self.ms * self.hz / 1000

    def expect_no_wrong_frame(self, process, *chains):
        wrong = [s for s in self.of(process) if not any(map(s.could_be_in, chains))]
        assert not wrong, f"{WRONG_FRAMES}:{_heaviest(wrong)}"

    def expect_complete(self, process, share=0.995):
        """Allows for that share, and two samples more, since most recordings are short."""
        stacks = self.of(process)
        incomplete = [stack for stack in stacks if stack.end != "complete"]
        assert stacks, f"no sample of {process} among {self.processes()}"
        assert total(incomplete) <= 2 + (1 - share) * total(stacks), (
            f"{total(incomplete)} of {total(stacks)} stacks are incomplete, "
            f"{self.info['stacks']}:{_heaviest(incomplete)}"
        )

    def expect_chains(self, process, *chains, spins=1):
        """No wrong frame, complete stacks, and so many spins' worth of samples in each chain."""
        self.expect_no_wrong_frame(process, *chains)
        self.expect_complete(process)
        for chain in chains:
            found = self.count(process, chain)
            assert found >= self.enough(spins), f"{found} in {chain}:{_heaviest(self.of(process))}"

    def expect_cpu_time(self, seconds):
        """Within 2% of the last getrusage that a workload printed."""
        used = self.printed("cpu_us")[-1] / 1e6
        # Each turn on a CPU begins and ends somewhere between two ticks: variance up to 1/4 tick.
        turns = self.printed("switches")[-1] + 1
        error = 0.02 * used + _SIGMAS * math.sqrt(turns / 4) / self.hz
        assert abs(seconds - used) <= error, f"{seconds:.3f} s sampled, {used:.3f} s used"

    def cpu_seconds(self):
        (event,) = self.info["events"]
        assert event["unit"] == "nanoseconds"
        return event["total"] / 1e9

    def expect_memory_within_budget(self):
        budget_kb = 1024 * (40 + 0.5 * max(0, self.printed("cpus")[0] - 2))
        assert 1024 < max(self.printed("memory_kb")) <= budget_kb
