"""Other projects' readers of what wideprof exports."""

import functools
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reading.dump import ROOT, wideprof

OPENTELEMETRY_PROTO = "1.45.1"


def as_json(*arguments):
    result = wideprof(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def report(path, *flags):
    """Each function's self and total."""
    rows = as_json("report", path, *flags)["rows"]
    return {row["name"]: (row["self"], row["total"]) for row in rows}


def go(folder, *arguments, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    result = subprocess.run(
        ["go", *map(str, arguments)], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def pprof_top(folder, source, *flags, unit="ns", **variables):
    """The same as `report`, by go tool pprof."""
    flags = ["-top", "-nodefraction=0", "-nodecount=0", f"-unit={unit}", *flags]
    text = go(folder, "tool", "pprof", *flags, source, **variables)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \(\S*inline\))?$", text, re.M)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


@functools.cache
def otlp_service():
    """OpenTelemetry's own generated code, from conda-forge."""
    folder = ROOT / f"build/opentelemetry-proto-{OPENTELEMETRY_PROTO}"
    if not any(folder.rglob("profiles_service_pb2.py")):
        if not shutil.which("micromamba"):
            pytest.skip("OpenTelemetry's decoder comes from conda-forge, and needs micromamba")
        package = f"opentelemetry-proto={OPENTELEMETRY_PROTO}"
        command = ["micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge", "-p", folder]
        subprocess.run([*command, package], check=True, timeout=120)
    sys.path.append(str(next(Path(folder).rglob("opentelemetry")).parent))
    return importlib.import_module(
        "opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2"
    )
