"""A reader and a writer that follow docs/dump-format.md, and share no code with wideprof's."""

import collections
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
SIGNATURE = bytes.fromhex("572a4d180c000000") + b"wideprof"


def run(*command: str | Path, **options: Any) -> Any:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def wideprof(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    command = [str(BIN / "wideprof"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=20, **options)


def take_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields(data: bytes) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(data):
        key, at = take_varint(data, at)
        value, at = (8, at) if key & 7 == 1 else take_varint(data, at)
        yield key >> 3, data[at : at + value] if key & 7 else value
        at += value if key & 7 else 0


def unpack(data: bytes) -> Iterator[int]:
    at = 0
    while at < len(data):
        value, at = take_varint(data, at)
        yield value


def add_delta(previous: dict[int, int], key: int, column: Iterator[int]) -> int:
    code = next(column)
    previous[key] += (code >> 1) ^ -(code & 1)
    return previous[key]


class Thread(NamedTuple):
    process_name: str
    thread_name: str
    owner: tuple[int, int] | None  # uid and gid
    pid_namespace: int
    cgroup: str
    container: str


class Location(NamedTuple):
    function: str
    file: str
    line: int


class Frame(NamedTuple):
    path: str
    offset: int
    locations: list[Location]  # innermost first

    @property
    def function(self) -> str | None:
        return self.locations[0].function if self.locations else None


class Sample(NamedTuple):
    thread: Thread
    frames: list[Frame]  # outermost first
    cpu: int
    time_us: int
    weight: int


def read_samples(dump: bytes) -> Iterator[Sample]:
    """The numbers are those of the fields in exporters/dump/dump.proto."""
    assert dump[:20] == SIGNATURE + b"\1\0\0\0"
    paths: dict[int, str] = {}
    times: dict[int, int] = collections.Counter()
    weights: dict[int, int] = collections.Counter()
    for number, value in fields(run("zstd", "-dc", input=dump)):
        if number in (1, 2):
            strings, unseen = [""], 0
            threads: list[Thread] = []
            frames: list[Frame] = []
            offsets: dict[int, int] = collections.Counter()
            stacks: dict[int, list[Frame]] = collections.defaultdict(list)
        elif number == 3:
            strings.append(value.decode(errors="replace"))
        elif number == 4:
            entry = dict(fields(value))
            paths[entry.get(1, 0)] = entry[3].decode(errors="replace")
        elif number == 5:
            entry = collections.defaultdict(int, fields(value))
            name, thread_name, cgroup, container = (strings[entry[key]] for key in (3, 4, 9, 10))
            owner = (entry[6], entry[7]) if entry[5] else None
            threads.append(Thread(name, thread_name, owner, entry[8], cgroup, container))
        elif number in (6, 7):
            column = {key: unpack(packed) for key, packed in fields(value)}
        for binary in column.get(1, ()) if number == 6 else ():
            locations = [
                Location(strings[next(column[4])], strings[next(column[5])], next(column[6]))
                for _ in range(next(column[3]))
            ]
            frames.append(Frame(paths[binary], add_delta(offsets, binary, column[2]), locations))
        for cpu in column.get(1, ()) if number == 7 else ():
            thread = next(column[5])
            stack = stacks[thread] = stacks[thread][: next(column[7])]
            for _ in range(next(column[8])):
                index = (next(column[9]) or unseen + 1) - 1
                unseen = max(unseen, index + 1)
                stack.append(frames[index])
            time_us = add_delta(times, cpu, column[2])
            weight = add_delta(weights, next(column[3]), column[4])
            yield Sample(threads[thread], stack, cpu, time_us, weight)


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values: Any) -> bytes:
    """The values become fields 1, 2, ...; a list becomes a packed column."""
    packed = [b"".join(map(varint, value)) if isinstance(value, list) else value for value in values]
    return b"".join(field(number, value) for number, value in enumerate(packed, 1))


def zigzag_deltas(values: Sequence[int]) -> list[int]:
    steps = [after - before for before, after in zip([0, *values], values)]
    return [2 * step if step >= 0 else -2 * step - 1 for step in steps]


def compress(content: bytes) -> Any:
    return run("zstd", "-q", "--check", f"--stream-size={len(content)}", input=content)


def write_chunks(path: Path, *chunks: bytes, version: int = 1) -> Path:
    path.write_bytes(SIGNATURE + version.to_bytes(4, "little") + b"".join(map(compress, chunks)))
    return path


HEADER = field(
    1,
    message(
        message("web1", "6.1.0", b"", "x86_64", "Some CPU", 2, message("env", "prod")),
        1_800_000_000 * 10**9,
        "the whole machine",
        message("cpu", "nanoseconds", "", 100),
    ),
)
LAST = field(10, 1)


def chunk_of(binary: Sequence[Any], stacks: Sequence[Any]) -> bytes:
    """One chunk, with a sample of 10 ms each second.

    `binary` is (kind, path, build ID, SHA-256, size[, code segment]). Each of `stacks` is (pid, process name,
    stack_end, frames), and a frame is an offset, or a name as bytes.
    """
    frames = [frame for *_, stack in stacks for frame in stack]
    names = [frame for frame in frames if isinstance(frame, bytes)]
    threads = {thread: i for i, thread in enumerate(dict.fromkeys(stack[:2] for stack in stacks))}
    strings = [name for _, name in threads] + names
    count, zeros = len(stacks), [0] * len(stacks)
    frame_columns = [
        [0] * len(frames),
        zigzag_deltas([0 if frame in names else frame for frame in frames]),
        [int(frame in names) for frame in frames],
        list(range(len(threads) + 1, len(strings) + 1)),
        *[[0] * len(names)] * 2,
    ]
    sample_columns = [
        zeros,
        zigzag_deltas([i * 10**6 for i in range(count)]),
        zeros,
        zigzag_deltas([10**7] * count),
        [threads[stack[:2]] for stack in stacks],
        [end for _, _, end, _ in stacks],
        zeros,
        [len(stack) for *_, stack in stacks],
        [0] * len(frames),
    ]
    return b"".join(
        [
            HEADER,
            *(field(3, text) for text in strings),
            field(4, message(0, *binary)),
            *(field(5, message(pid, pid, i, i)) for i, (pid, _) in enumerate(threads, 1)),
            field(6, message(*frame_columns)),
            field(7, message(*sample_columns)),
            field(9, message(count * 10**9, message(7, 8, message("buffer_full", 1)))),
        ]
    )
