"""How long the HTML export takes to write, and to draw and zoom in headless Chromium."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.commands import BUILD, WIDEPROF, output
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from benchmarks.topics.report import large_dump, median_seconds


def _nodes(dump: Path) -> int:
    """Distinct beginnings of stacks: the boxes that a graph of infinite width would have."""
    nodes: dict[tuple[int, str], int] = {}
    for line in output(WIDEPROF, "export", dump, "-f", "folded").splitlines():
        node = 0
        for name in line.rpartition(" ")[0].split(";"):
            node = nodes.setdefault((node, name), len(nodes) + 1)
    return len(nodes)


def _beside_pprof(dump: Path, case: str, ours_s: float) -> Figure:
    pprof = dump.with_suffix(".pprof")
    output(WIDEPROF, "export", dump, "-o", pprof)
    script = BUILD.parent / "tests/web/time_peer.mjs"
    theirs_s = statistics.median(float(output("node", script, pprof)) for _ in range(3)) / 1000
    note = f"go tool pprof -http takes {theirs_s:.2f} s: {theirs_s / ours_s:.1f}x"
    return Figure("command to graph", case, "s", {Tool.WIDEPROF: ours_s}, theirs_s / 2, note=note)


def measure(bench: Bench) -> Iterator[Figure]:
    output(BUILD.parent / "scripts/install-npm", "browser")
    page = bench.scratch / "graph.html"
    for samples in (9_000, 1_000_000):
        dump = large_dump(bench, samples)
        small = samples < 1_000_000
        case = f"{_nodes(dump):,} nodes" if small else "10^6 generated samples"
        export_s = median_seconds("export", dump, "-o", page)
        runs = [
            json.loads(output("node", BUILD.parent / "tests/web/time_graph.mjs", page))
            for _ in range(3)
        ]
        zooms = [zoom for run in runs for zoom in run["zooms"]]
        median = {key: statistics.median(run[key] for run in runs) for key in runs[0] if key != "zooms"}
        for name, unit, value, target in (
            ("export", "s", export_s, 2),
            ("file", "MB", page.stat().st_size / 1e6, None),
            ("open and draw", "ms", median["draw"], 1000 if small else None),
            ("zoom, median", "ms", statistics.median(zooms), 50),
            ("zoom, slowest", "ms", max(zooms), 50 if small else None),
            *((step, "ms", median[step], None) for step in ("search", "invert", "table")),
        ):
            yield Figure(name, case, unit, {Tool.WIDEPROF: value}, target)
        if small:
            yield _beside_pprof(dump, case, export_s + median["draw"] / 1000)
