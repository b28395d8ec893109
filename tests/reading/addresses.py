"""What wideprof and llvm-symbolizer each say of the same addresses in a binary."""

import collections
import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from reading.dump import LAST, Location, chunk_of, message, read_samples, run, write_chunks

Answer = list[Location]  # innermost first


class Program(NamedTuple):
    path: Path
    build_id: str
    sha256: bytes
    size: int
    code: tuple[int, int, int]  # offset, address, size
    text: range  # addresses

    @staticmethod
    def read(path: Path) -> "Program":
        headers = run("readelf", "-WlSn", path).decode()
        load = re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R.E", headers)[0]
        text = re.findall(r" \.text +\w+ +(\w+) \w+ (\w+)", headers)[0]
        offset, address, size, start, length = (int(number, 16) for number in (*load, *text))
        content = path.read_bytes()
        build_id = "".join(re.findall(r"Build ID: (\w+)", headers))
        digest = hashlib.sha256(content).digest()
        code = (offset, address, size)
        return Program(path, build_id, digest, len(content), code, range(start, start + length))

    def write_dump(self, dump: Path, addresses: Sequence[int]) -> Path:
        """One sample at each address."""
        binary = (0, str(self.path), bytes.fromhex(self.build_id), self.sha256, self.size)
        stacks = [(1, b"p", 0, [address - self.code[1] + self.code[0]]) for address in addresses]
        return write_chunks(dump, chunk_of((*binary, message(*self.code)), stacks) + LAST)


def answers_in(named_dump: Path) -> list[Answer]:
    return [sample.frames[0].locations for sample in read_samples(named_dump.read_bytes())]


def ask_llvm(file: Path, addresses: Sequence[int]) -> list[Answer]:
    """Names are demangled by binutils, whose spelling is ours but for return types."""
    command = ["llvm-symbolizer-19", f"--obj={file}", "--output-style=JSON", "--no-demangle"]
    lines = run(*command, input="".join(f"{address:#x}\n" for address in addresses).encode())
    rows = [json.loads(line)["Symbol"] for line in lines.splitlines()]
    mangled = list({call["FunctionName"] for row in rows for call in row})
    plain = run("c++filt", "-i", "-r", input="\n".join(mangled).encode()).decode().split("\n")
    names = dict(zip(mangled, plain))
    return [
        [Location(names[call["FunctionName"]], call["FileName"], call["Line"]) for call in row]
        for row in rows
    ]


def _same_function(ours: str, theirs: str) -> bool:
    # We add namespaces to a name that is not mangled, and drop a template's return type.
    if ours.endswith("..."):  # cut for its length
        return ours[:-3] in theirs
    return f"::{ours}".endswith(f"::{theirs}") or theirs.endswith(f" {ours}")


def _same_file(ours: str, theirs: str) -> bool:
    # llvm-symbolizer puts a relative folder of DWARF 5 before itself.
    return os.path.normpath(theirs or ".").endswith(ours.lstrip("./"))


def difference(ours: Answer, theirs: Answer, aliases: dict[str, set[str]]) -> str | None:
    """`aliases` has the addresses of each symbol."""
    if not ours:
        return "only llvm names it" if theirs[-1].function else None
    if not theirs[-1].function:
        return "only we name it"
    if len(ours) != len(theirs):
        return "inlined calls"
    if not all(_same_function(a.function, b.function) for a, b in zip(ours[:-1], theirs)):
        return "an inlined function's name"
    outer = ours[-1].function, theirs[-1].function
    if not _same_function(*outer) and not aliases[outer[0]] & aliases[outer[1]]:
        return "the function's name"
    if [call.line for call in ours] != [call.line for call in theirs]:
        return "a line"
    has_files = all(not b.line or _same_file(a.file, b.file) for a, b in zip(ours, theirs))
    return None if has_files else "a file"


def aliases_in(file: Path) -> dict[str, set[str]]:
    aliases = collections.defaultdict(set)
    for line in run("nm", "-C", "--no-recurse-limit", "--defined-only", file).decode().splitlines():
        address, _, name = line.split(" ", 2)
        aliases[name].add(address)
    return aliases
