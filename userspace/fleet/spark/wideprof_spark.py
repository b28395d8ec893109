"""Works a wideprof store on a Spark cluster. Run it with spark-submit.

The store, the dumps and wideprof-fleet must be at the same paths on every machine.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

MAX_DUMPS_IN_TASK = 2000  # their paths must fit a command line


class Failure(Exception):
    """Its text names the cause and the cure."""


class Ingested(NamedTuple):
    counts: dict[str, int]
    notices: str  # on dumps that were unreadable or set aside
    is_clean: bool


class Store(NamedTuple):
    folder: str
    program: str

    def run(self, command: str, *arguments: str) -> "subprocess.CompletedProcess[str]":
        words = [self.program, command, "--store", self.folder, *arguments]
        return subprocess.run(words, capture_output=True, text=True, errors="replace")

    def ingest(self, arguments: Sequence[str], token: str) -> Ingested:
        """A task. It raises where another try may help; the store counts no dump twice."""
        if not os.path.exists(token):
            raise Failure(f"{self.folder} is not shared with {os.uname().nodename}: mount it there")
        done = self.run("ingest", "--json", *arguments)
        if not done.stdout:
            raise Failure(done.stderr.strip() or f"ingest ended with status {done.returncode}")
        return Ingested(json.loads(done.stdout), done.stderr, done.returncode == 0)

    @contextmanager
    def snapshot(self) -> Iterator[Path]:
        """In the store, so that the executors see it and its files are only links."""
        folder = Path(self.folder, f"snapshot-{uuid.uuid4().hex}")
        try:
            done = self.run("snapshot", str(folder))
            if done.returncode != 0:
                raise Failure(done.stderr.strip())
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def find_dumps(paths: Sequence[str]) -> list[str]:
    dumps: set[Path] = set()
    for path in map(Path, paths):
        found = set(path.rglob("*.wprof")) if path.is_dir() else {path} if path.exists() else set()
        if not found:
            raise Failure(f"there is no dump at {path}")
        dumps |= found
    return sorted(str(dump.absolute()) for dump in dumps)


def plan_tasks(dumps: Sequence[str], tasks: int) -> list[list[str]]:
    """The arguments of each. With no dumps, they share those that the store has yet to take in."""
    if not dumps:
        return [[f"--part={part + 1}/{tasks}"] for part in range(tasks)]
    size = min(MAX_DUMPS_IN_TASK, -(-len(dumps) // tasks))
    return [list(dumps[first : first + size]) for first in range(0, len(dumps), size)]


def register_views(spark: Any, snapshot: Path) -> None:
    """Gives a SparkSession the views of a folder that `wideprof-fleet snapshot` made."""
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    for statement in (snapshot / "views.sql").read_text().split(";\n")[:-1]:
        spark.sql(statement)


@contextmanager
def start_spark(name: str) -> Iterator[Any]:
    try:
        from pyspark.sql import SparkSession  # type: ignore[import]
    except ImportError:
        raise Failure("there is no pyspark: run this with spark-submit") from None
    with SparkSession.builder.appName(f"wideprof {name}").getOrCreate() as spark:
        yield spark


def ingest(store: Store, options: argparse.Namespace) -> int:
    dumps = find_dumps(options.dumps)
    if not dumps and not os.path.isdir(store.folder):
        raise Failure(f"there is no store at {store.folder}: name some dumps to make one")
    symbols = [f"--symbols={os.path.abspath(folder)}" for folder in options.symbols]
    os.makedirs(store.folder, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=store.folder, prefix=".spark-") as file:
        token = file.name
        with start_spark("ingest") as spark:
            tasks = plan_tasks(dumps, options.tasks or spark.sparkContext.defaultParallelism)
            results: list[Ingested] = (
                spark.sparkContext.parallelize(tasks, len(tasks))
                .map(lambda task: store.ingest(["--no-upkeep", *symbols, *task], token))
                .collect()
            )
        # Only one process may compact at a time.
        results.append(store.ingest(symbols, token))
    counts: Counter[str] = Counter()
    for result in results:
        counts.update(result.counts)
        sys.stderr.write(result.notices)
    print(json.dumps(counts))
    return 0 if all(result.is_clean for result in results) else 1


def query(store: Store, options: argparse.Namespace) -> int:
    if options.output and len(options.sql) > 1:
        raise Failure("--output takes one query")
    with store.snapshot() as snapshot, start_spark("query") as spark:
        from pyspark.errors import AnalysisException  # type: ignore[import]

        register_views(spark, snapshot)
        for sql in options.sql:
            try:
                table = spark.sql(sql)
                if options.output:
                    table.write.parquet(os.path.abspath(options.output))
                else:
                    rows = table.selectExpr("to_json(struct(*), map('ignoreNullFields', 'false'))")
                    print(json.dumps([json.loads(text) for (text,) in rows.collect()]))
            except AnalysisException as error:
                raise Failure(str(error).strip().splitlines()[0]) from None
    return 0


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_options() -> argparse.Namespace:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--store", metavar="DIR", required=True)
    shared.add_argument("--program", default="wideprof-fleet", help="if it is not on PATH")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    command = commands.add_parser("ingest", parents=[shared], help="add dumps, each once")
    command.set_defaults(run=ingest)
    command.add_argument(
        "dumps", metavar="DUMP", nargs="*", help="files or folders (default: the pending ones)"
    )
    command.add_argument("--symbols", metavar="DIR", action="append", default=[])
    command.add_argument("--tasks", metavar="N", type=count, help="default: Spark's parallelism")

    command = commands.add_parser("query", parents=[shared], help="run Spark SQL on the views")
    command.set_defaults(run=query)
    command.add_argument("sql", metavar="SQL", nargs="+", help="each gives a line of JSON")
    command.add_argument("--output", metavar="DIR", help="write Parquet to this new folder instead")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    try:
        program = shutil.which(options.program)
        if program is None:
            raise Failure(f"there is no program {options.program}: name it with --program")
        store = Store(os.path.abspath(options.store), os.path.abspath(program))
        return int(options.run(store, options))
    except (Failure, OSError) as error:
        print(f"wideprof_spark: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
