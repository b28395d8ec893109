"""What a dump says of each sample and no command prints: its owner, cgroup and frames' offsets."""

import collections
from typing import NamedTuple

from reading.dump import add_delta, fields, run, unpack


class Thread(NamedTuple):
    process_name: str
    thread_name: str
    owner: tuple[int, int] | None  # uid and gid
    pid_namespace: int
    cgroup: str
    container: str


class Frame(NamedTuple):
    path: str
    offset: int
    function: str | None  # only where the host names it


class Sample(NamedTuple):
    thread: Thread
    frames: list[Frame]  # outermost first
    cpu: int


def read_samples(dump):
    """The numbers are those of the fields in exporters/dump/dump.proto."""
    paths = {}
    for number, value in fields(run("zstd", "-dc", input=dump)):
        if number in (1, 2):
            strings, threads, frames, unseen = [""], [], [], 0
            offsets, stacks = collections.Counter(), collections.defaultdict(list)
        elif number == 3:
            strings.append(value.decode(errors="replace"))
        elif number == 4:
            binary = dict(fields(value))
            paths[binary.get(1, 0)] = binary[3].decode(errors="replace")
        elif number == 5:
            entry = collections.Counter(dict(fields(value)))
            name, thread_name, cgroup, container = (strings[entry[key]] for key in (3, 4, 9, 10))
            owner = (entry[6], entry[7]) if entry[5] else None
            threads.append(Thread(name, thread_name, owner, entry[8], cgroup, container))
        elif number in (6, 7):
            column = {key: unpack(packed) for key, packed in fields(value)}
        for binary in column.get(1, ()) if number == 6 else ():
            names = [strings[next(column[4])] for _ in range(next(column[3]))] or [None]
            frames.append(Frame(paths[binary], add_delta(offsets, binary, column[2]), names[0]))
        for thread in column.get(5, ()) if number == 7 else ():
            stack = stacks[thread] = stacks[thread][: next(column[7])]
            for _ in range(next(column[8])):
                index = (next(column[9]) or unseen + 1) - 1
                unseen = max(unseen, index + 1)
                stack.append(frames[index])
            yield Sample(threads[thread], stack, next(column[1]))
