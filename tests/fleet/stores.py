"""Generated fleets, and stores to put them in."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BIN = Path(__file__).resolve().parents[2] / "build/bin"


@dataclass(frozen=True)
class Fleet:
    """generator/make_fleet.cc says what is in it."""

    folder: Path

    @classmethod
    def make(cls, folder: Path, **shape: int) -> "Fleet":
        settings = [f"{key}={value}" for key, value in shape.items()]
        subprocess.run([BIN / "make_fleet", folder, *settings], check=True)
        return cls(folder)

    @property
    def dumps(self) -> list[Path]:
        return sorted((self.folder / "dumps").iterdir())

    @property
    def binaries(self) -> Path:
        return self.folder / "binaries"


@dataclass(frozen=True)
class Store:
    folder: Path

    def command(self, name: str, *arguments: object) -> list[str]:
        return [str(BIN / "wideprof-fleet"), name, "--store", *map(str, (self.folder, *arguments))]

    def attempt(self, name: str, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = self.command(name, *arguments)
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    def run(self, name: str, *arguments: object) -> str:
        done = self.attempt(name, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def add_symbols(self, *paths: Path) -> None:
        command = ["symbols", "add", *map(str, paths), "--symbols", str(self.folder / "symbols")]
        subprocess.run([str(BIN / "wideprof"), *command], check=True, capture_output=True)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in json.loads(self.run("query", "--format=json", sql))]

    def one(self, sql: str) -> Any:
        ((value,),) = self.rows(sql)
        return value
