"""How long a million samples take to export, and to read back beside go tool pprof."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.commands import WIDEPROF, output
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from benchmarks.topics.report import large_dump, median_seconds, seconds

_CASE = "10^6 generated samples"


def measure(bench: Bench) -> Iterator[Figure]:
    dump = large_dump(bench)
    pprof = bench.scratch / "large.pb.gz"
    output(WIDEPROF, "export", dump, "-o", pprof)  # which also warms the symbol indexes
    for flags in ("-f folded", "-f pprof", "-f pprof --raw", "-f otlp"):
        median = median_seconds("export", dump, *flags.split(), "-o", "/dev/null")
        yield Figure(f"export {flags}", _CASE, "s", {Tool.WIDEPROF: median}, at_most=2)
    yield Figure("diff", _CASE, "s", {Tool.WIDEPROF: median_seconds("diff", dump, dump)})
    ours = median_seconds("report", pprof)
    theirs = seconds("go", "tool", "pprof", "-top", pprof)
    note = f"go tool pprof -top: {theirs:.1f} s, {theirs / ours:.0f} times as long"
    yield Figure("report of pprof", _CASE, "s", {Tool.WIDEPROF: ours}, theirs / 2, note=note)
