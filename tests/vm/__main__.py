"""Runs shell snippets in an emulated machine, with wideprof and the workloads on PATH."""

import argparse
import dataclasses
import sys
from pathlib import Path

from vm.debian import GuestError
from vm.guest import MACHINES, Guest


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/guest", description=__doc__)
    parser.add_argument("machine", choices=MACHINES)
    parser.add_argument("snippets", nargs="*", help="with none, each line of stdin is one")
    parser.add_argument("--cpus", type=int, default=2)
    parser.add_argument("--icount", type=int, metavar="SHIFT", help="makes CPI 2^SHIFT on arm64")
    parser.add_argument("--append", default="", metavar="WORDS", help="for the kernel")
    parser.add_argument("--module", action="append", default=[], help="to have there for modprobe")
    parser.add_argument("--program", action="append", default=[], type=Path, help="to put in too")
    parser.add_argument("--timeout", type=float, default=120, metavar="SECONDS")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="for the files they leave")
    arguments = parser.parse_intermixed_args()
    machine = dataclasses.replace(
        MACHINES[arguments.machine],
        cpus=arguments.cpus,
        icount_shift=arguments.icount,
        command_line=arguments.append,
        modules=tuple(arguments.module),
        programs=tuple(path.absolute() for path in arguments.program),
    )
    status = 0
    with Guest(machine) as guest:
        for snippet in arguments.snippets or sys.stdin:
            result = guest.run(snippet, timeout_s=arguments.timeout)
            print(result.stdout, end="", flush=True)
            print(result.stderr, end="", file=sys.stderr)
            if arguments.save:
                result.save(arguments.save)
            status = status or result.status
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except GuestError as error:
        sys.exit(f"guest: {error}")
