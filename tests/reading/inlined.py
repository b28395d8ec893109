"""The workload with known inlined calls, built in many ways."""

import re

from reading.addresses import Program, answers_in
from reading.dump import ROOT, Location, run, wideprof

SOURCE = ROOT / "tests/workloads/inlined.cc"
LINES = {
    match[1]: number
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (match := re.search(r"// LINE (\w+)", line))
}
TOTAL = "shop::Cart::Total(unsigned long) const"
WEIGH = "shop::Cart::Weigh(unsigned long) const"


def build(path, flags="", compiler="g++"):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [compiler, "-O2", "-g", *flags.split()]
    run(*command, "-c", SOURCE, "-o", f"{path.name}.o", cwd=path.parent)
    run(*command, "-Wl,--build-id", *flags.split(), f"{path.name}.o", "-o", path, cwd=path.parent)
    return path


def separate(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)
    return debug_file


def dump_of(path):
    """A sample at each byte of the program's code."""
    program = Program.read(path)
    return program.write_dump(path.with_name(f"{path.name}.wprof"), program.text)


def name(dump, *flags, **options):
    """The answer for each sample, and the notices."""
    named = dump.with_name("named.wprof")
    result = wideprof("export", dump, "-o", named, *flags, **options)
    assert result.returncode == 0, result.stderr
    return answers_in(named), result.stderr


def has_inlined_calls(answers):
    """Whether the innermost call is there, with its callers and all their lines."""

    def is_it(answer):
        return (
            answer[0] == Location(WEIGH, str(SOURCE), LINES["weigh"])
            and answer[1].function.startswith("shop::(anonymous namespace)::Scan")
            and answer[1][1:] == (str(SOURCE), LINES["scan"])
            and answer[2].function.startswith(TOTAL)
            and answer[2][1:] == (str(SOURCE), LINES["total"])
        )

    return any(len(answer) == 3 and is_it(answer) for answer in answers)


def functions(answers):
    return {answer[-1].function for answer in answers if answer}
