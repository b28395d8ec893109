"""The CPU that one more sample costs, once a recording is under way.

Ours includes the BPF program. perf's is its process alone, without its copying in the interrupt.
"""

from collections.abc import Iterator

from benchmarks import perf_script
from benchmarks.bench import Bench
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from benchmarks.trial import Trial
from benchmarks.workloads import WORKLOADS


def _recording_us(trial: Trial) -> float | None:
    if trial.deferred_its_work:
        return None
    return 1e6 * trial.steady.cpu_s / trial.steady.samples


def _unwinding_us(trial: Trial) -> float | None:
    """From unwinding all samples and only the first quarter, so that loading symbols drops out."""
    whole = trial.script
    if trial.samples < 1000:
        return None
    part = perf_script.run(trial.dump, f"--time=,{whole.samples[len(whole.samples) // 4].time_s:f}")
    further = trial.samples - sum(not sample.idle for sample in part.samples)
    return 1e6 * (whole.cpu_s - part.cpu_s) / further


def measure(bench: Bench) -> Iterator[Figure]:
    for case in bench.cases():
        held = WORKLOADS[case.workload].long_lived and case.hz == 999
        values = bench.each_tool(case, _recording_us)
        dwarf = values.get(Tool.PERF_DWARF)
        ours = bench.trial(Tool.WIDEPROF, case).steady
        yield Figure(
            "CPU per sample",
            case,
            "us",
            values,
            at_most=dwarf / 2 if held and dwarf else None,
            note=f"{1e6 * ours.bpf_s / ours.samples:.1f} in BPF; {ours.samples} samples",
        )
        if dwarf and (unwinding := _unwinding_us(bench.trial(Tool.PERF_DWARF, case))):
            both = {Tool.WIDEPROF: values[Tool.WIDEPROF], Tool.PERF_DWARF: dwarf + unwinding}
            yield Figure("with perf script", case, "us", both)
        in_kernel = {Tool.WIDEPROF: 100 - 100 * ours.finished_late / ours.samples}
        yield Figure("finished in the kernel", case, "%", in_kernel, at_least=99 if held else None)
