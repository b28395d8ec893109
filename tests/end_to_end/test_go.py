"""Go has no .eh_frame and may have no symbols, but its own table gives stacks, names and lines."""

import os
import re

import pytest

from end_to_end.machine import require_bpf
from reading.dump import BIN, ROOT, Location, read_samples, run

SOURCE = ROOT / "tests/workloads/chain.go"
# WIDEPROF_GO names another release's `go`.
GO = os.environ.get("WIDEPROF_GO", "/usr/bin/go")
CHAIN = ["runtime.goexit", "runtime.main", "main.main", *["main.Framed"] * 4, "main.Frameless"]


def line_of(mark):
    return SOURCE.read_text().split(f"// LINE {mark}\n")[0].count("\n") + 1


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["-ldflags=-s -w"],
        ["-buildmode=pie", "-ldflags=-s -w"],
        ["-buildmode=pie", "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld"],
    ],
    ids=["whole", "stripped", "pie", "linked by lld"],
)
def test_the_known_chain(tmp_path, tmp_path_factory, flags):
    require_bpf()
    caches = {"GOCACHE": f"{tmp_path_factory.getbasetemp()}/go", "XDG_CACHE_HOME": str(tmp_path)}
    options = {"cwd": tmp_path, "env": os.environ | caches | {"GOPROXY": "off"}}
    run(GO, "build", *flags, "-o", "app", SOURCE, **options)
    run(BIN / "wideprof", "record", "-qF4999", "--with-symbols", "--", "./app", **options)
    stacks = [
        [call for frame in sample.frames if frame.path.endswith("/app") for call in frame.locations[::-1]]
        for sample in read_samples((tmp_path / "profile.wprof").read_bytes())
    ]  # fmt: skip
    names = [[re.sub(r"\.abi0$", "", call.function) for call in stack] for stack in stacks]
    own = [row for row in names if row and row[-1].startswith("main.")]
    assert len(own) > 300
    assert [row for row in own if row != [*CHAIN, "main.mix"][: len(row)]] == []
    assert all(row[:8] == CHAIN for row in own if "main.Frameless" in row)
    wanted = (("main.Framed", "framed"), ("main.Frameless", "frameless"), ("main.mix", "mix"))
    innermost = [Location(function, str(SOURCE), line_of(mark)) for function, mark in wanted]
    in_mix = [stack[-3:] for stack in stacks if stack and stack[-1].function == "main.mix"]
    assert len(in_mix) > 30 and all(calls == innermost for calls in in_mix)
