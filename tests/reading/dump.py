"""A reader and a writer that follow docs/dump-format.md, and share no code with wideprof's."""

import collections
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
SIGNATURE = bytes.fromhex("572a4d180c000000") + b"wideprof"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def wideprof(*arguments, **options):
    command = [BIN / "wideprof", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=20, **options)


def take_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields(data):
    at = 0
    while at < len(data):
        key, at = take_varint(data, at)
        value, at = (8, at) if key & 7 == 1 else take_varint(data, at)
        if key & 7 != 0:
            value, at = data[at : at + value], at + value
        yield key >> 3, value


def unpack(data):
    at = 0
    while at < len(data):
        value, at = take_varint(data, at)
        yield value


def add_delta(previous, key, column):
    code = next(column)
    previous[key] += (code >> 1) ^ -(code & 1)
    return previous[key]


def read_samples(path):
    """Yields (time_us, weight, pid, process name, [(binary id, offset), ...])."""
    assert path.read_bytes()[:20] == SIGNATURE + b"\1\0\0\0"
    times, weights = collections.Counter(), collections.Counter()
    for number, value in fields(run("zstd", "-dc", path)):
        if number in (1, 2):
            strings, threads, frames, offsets, unseen = [b""], [], [], collections.Counter(), 0
        elif number == 3:
            strings.append(value)
        elif number == 5:
            thread = dict(fields(value))
            threads.append([thread.get(1, 0), strings[thread.get(3, 0)], []])
        elif number in (6, 7):
            column = {key: unpack(packed) for key, packed in fields(value)}
        if number == 6:
            frames += [(binary, add_delta(offsets, binary, column[2])) for binary in column[1]]
        for cpu in column[1] if number == 7 else ():
            time = add_delta(times, cpu, column[2])
            weight = add_delta(weights, next(column[3]), column[4])
            thread = threads[next(column[5])]
            stack = thread[2] = thread[2][: next(column[7])]
            for _ in range(next(column[8])):
                code = next(column[9])
                frame = code - 1 if code else unseen
                unseen = max(unseen, frame + 1)
                stack.append(frames[frame])
            yield time, weight, *thread


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """The values become fields 1, 2, ...; a list becomes a packed column."""
    packed = [b"".join(map(varint, value)) if isinstance(value, list) else value for value in values]
    return b"".join(field(number, value) for number, value in enumerate(packed, 1))


def zigzag_deltas(values):
    steps = [after - before for before, after in zip([0, *values], values)]
    return [2 * step if step >= 0 else -2 * step - 1 for step in steps]


def compress(content):
    return run("zstd", "-q", "--check", f"--stream-size={len(content)}", input=content)


def write_chunks(path, *chunks, version=1):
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


def chunk_of(binary, stacks):
    """One chunk, with a sample of 10 ms each second.

    `binary` is (kind, path, build ID, SHA-256, size). Each of `stacks` is (pid, process name,
    stack_end, frames), and a frame is an offset, or a name as bytes.
    """
    frames = [frame for *_, stack in stacks for frame in stack]
    names = [frame for frame in frames if isinstance(frame, bytes)]
    strings = [name for _, name, *_ in stacks] + names
    count, zeros = len(stacks), [0] * len(stacks)
    frame_columns = [
        [0] * len(frames),
        zigzag_deltas([0 if frame in names else frame for frame in frames]),
        [int(frame in names) for frame in frames],
        list(range(count + 1, len(strings) + 1)),
        *[[0] * len(names)] * 2,
    ]
    sample_columns = [
        zeros,
        zigzag_deltas([i * 10**6 for i in range(count)]),
        zeros,
        zigzag_deltas([10**7] * count),
        list(range(count)),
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
            *(field(5, message(pid, pid, i, i)) for i, (pid, *_) in enumerate(stacks, 1)),
            field(6, message(*frame_columns)),
            field(7, message(*sample_columns)),
            field(9, message(count * 10**9, message(7, 8, message("buffer_full", 1)))),
        ]
    )
