"""Naming 100,000 addresses of large binaries, beside llvm-symbolizer and addr2line."""

import collections
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.commands import BUILD, WIDEPROF, BenchError, output
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from reading.addresses import Program, aliases_in, answers_in, ask_llvm, difference
from vm import debian

_ADDRESSES = 100_000
_INPUTS = BUILD / "symbolize-inputs"
_PEER_LIMIT_S = 30
_TIMED_OUT = 124
_RUST_MANIFEST = """
[package]
name = "large"
version = "0.1.0"
edition = "2021"
[dependencies]
regex = "*"
syn = { version = "*", features = ["full", "extra-traits", "fold"] }
[profile.release]
debug = 2
"""
_DEBIAN_CRATES = """
source.crates-io.replace-with = "debian"
source.debian.directory = "/usr/share/cargo/registry"
"""
_RUST_SOURCE = """
struct Copy;
impl syn::fold::Fold for Copy {}
fn main() {
    let text = std::env::args().last().unwrap();
    let file = syn::fold::fold_file(&mut Copy, syn::parse_file(&text).unwrap());
    println!("{:?} {}", file.clone(), regex::Regex::new(&text).unwrap().is_match("x"));
}
"""


def _debian_binary(packages: Sequence[str], pattern: str) -> tuple[Path, Path]:
    """A stripped binary, and the folder that holds its debug file."""
    root = _INPUTS / packages[0]
    if not root.exists():
        with debian.staged(root) as stage:
            debian.unpack(output("dpkg", "--print-architecture").strip(), packages, stage)
    return next(root.glob(pattern)).resolve(), root / "usr/lib/debug"


def _rust_binary() -> tuple[Path, Path]:
    root = _INPUTS / "rust"
    (root / "src").mkdir(parents=True, exist_ok=True)
    if not (program := root / "target/release/large").exists():
        (root / "Cargo.toml").write_text(_RUST_MANIFEST)
        (root / "src/main.rs").write_text(_RUST_SOURCE)
        (root / "config.toml").write_text(_DEBIAN_CRATES)
        settings = (f"CARGO_HOME={root}", "RUSTC=/usr/bin/rustc")
        output("env", "-C", root, *settings, "/usr/bin/cargo", "build", "--release", "--offline")
    return program, root / "src"


def _seconds(command: Sequence[str | Path], stdin: Path, cache: Path) -> float:
    # Python's own timeout polls, which would round each time up by as much as 50 ms.
    limited = ["timeout", str(_PEER_LIMIT_S), *command]
    variables = os.environ | {"XDG_CACHE_HOME": str(cache), "DEBUGINFOD_URLS": ""}
    start = time.monotonic()
    with stdin.open() as addresses, open(os.devnull, "w") as null:
        done = subprocess.run(limited, stdin=addresses, stdout=null, stderr=null, env=variables)
    if done.returncode not in (0, _TIMED_OUT):
        raise BenchError(f"{command[0]} failed")
    return time.monotonic() - start


def _measure(case: str, path: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    program = Program.read(path)
    separate = folder / f".build-id/{program.build_id[:2]}/{program.build_id[2:]}.debug"
    debug_file = separate if separate.exists() else path
    addresses = random.Random(1).sample(program.text, _ADDRESSES)
    dump, named = program.write_dump(scratch / "raw.wprof", addresses), scratch / "named.wprof"
    listed, cache = scratch / "addresses", scratch / "cache"
    listed.write_text("".join(f"{address:#x}\n" for address in addresses))

    def ours(is_cold: bool) -> float:
        if is_cold:
            shutil.rmtree(cache, ignore_errors=True)
        return _seconds([WIDEPROF, "export", dump, "--symbols", folder, "-o", named], listed, cache)

    def theirs(*command: str) -> float:
        first = _seconds(command, listed, cache)
        return first if first > 5 else min(first, _seconds(command, listed, cache))

    cold, warm = (min(ours(is_cold) for _ in range(3)) for is_cold in (True, False))
    llvm = theirs("llvm-symbolizer-19", f"--obj={debug_file}")
    binutils = theirs("addr2line", "-fiCe", str(debug_file))
    note = f"llvm-symbolizer {llvm:.2f} s, addr2line {binutils:.2f} s"
    for name, seconds, factor in (("no index", cold, 2), ("warm index", warm, 10)):
        best = min(llvm, binutils)
        yield Figure(name, case, "s", {Tool.WIDEPROF: seconds}, note=note)
        yield Figure(f"{name}, faster", case, "x", {Tool.WIDEPROF: best / seconds}, at_least=factor)
    index_mb = sum(file.stat().st_size for file in cache.glob("wideprof/indexes/*")) / 1e6
    note = f"of a {debug_file.stat().st_size / 1e6:.0f} MB file"
    yield Figure("index", case, "MB", {Tool.WIDEPROF: index_mb}, note=note)

    aliases = aliases_in(debug_file)
    kinds: collections.Counter[str] = collections.Counter()
    for address, a, b in zip(addresses, answers_in(named), ask_llvm(debug_file, addresses)):
        if kind := difference(a, b, aliases):
            kinds[kind] += 1
            if kinds[kind] == 1:
                print(f"bench: {case} {address:#x} differs in {kind}:\n{a}\n{b}", file=sys.stderr)
    agreement = 100 - 100 * kinds.total() / _ADDRESSES
    note = ", ".join(f"{kind}: {count}" for kind, count in kinds.most_common())
    yield Figure("as llvm", case, "%", {Tool.WIDEPROF: agreement}, at_least=99.9, note=note)


def measure(bench: Bench) -> Iterator[Figure]:
    python = _debian_binary(["python3.11-dbg", "python3.11-minimal"], "usr/bin/python3.11")
    ceph = _debian_binary(["librados2-dbg", "librados2"], "usr/lib/*/ceph/libceph-common.so.2")
    for case, (path, folder) in {"C": python, "C++": ceph, "Rust": _rust_binary()}.items():
        yield from _measure(case, path, folder, bench.scratch)
