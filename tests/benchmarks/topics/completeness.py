"""The share of the workloads' firings that give a complete stack."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.commands import info
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from benchmarks.trial import Trial, folded_stacks
from benchmarks.workloads import WORKLOADS


def _percent_complete(trial: Trial, processes: frozenset[str]) -> float:
    """A lost sample has no process, so all of them count against the workload."""
    if trial.tool is Tool.WIDEPROF:
        stacks = [(s, count) for s, count in folded_stacks(trial.dump) if s[0] in processes]
        complete = sum(n for s, n in stacks if s[1:2] not in (["[broken]"], ["[truncated]"]))
        firings = sum(n for _, n in stacks) + int(info(trial.dump)["events"][0]["lost"])
    else:
        samples = [sample for sample in trial.script.samples if sample.process in processes]
        complete = sum(sample.complete for sample in samples)
        firings = len(samples) + trial.script.lost
    return 100 * complete / firings


def measure(bench: Bench) -> Iterator[Figure]:
    for case in bench.cases():
        processes = WORKLOADS[case.workload].processes
        values = bench.each_tool(case, lambda trial: _percent_complete(trial, processes))
        facts = info(bench.trial(Tool.WIDEPROF, case).dump)
        faults = facts["stacks"]["broken_by_reason"] | facts["events"][0]["lost_by_reason"]
        faults["truncated"] = facts["stacks"]["truncated"]
        note = ", ".join(f"{count} {reason}" for reason, count in faults.items() if count)
        note = note and f"on the whole machine: {note}"
        yield Figure("complete stacks", case, "%", values, at_least=99.5, note=note)
