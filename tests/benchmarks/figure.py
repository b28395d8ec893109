"""A measured value beside perf's and its target, as a table or as JSON."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks.recorder import Tool


@dataclass(frozen=True)
class Figure:
    name: str
    case: object  # printed
    unit: str
    values: Mapping[Tool, float | None]  # None where the run could not tell
    at_most: float | None = None
    at_least: float | None = None
    note: str = ""

    def ratio(self) -> float | None:
        """Ours over perf dwarf's."""
        ours, theirs = self.values.get(Tool.WIDEPROF), self.values.get(Tool.PERF_DWARF)
        return ours / theirs if ours is not None and theirs else None

    def met(self) -> bool | None:
        ours = self.values.get(Tool.WIDEPROF)
        if ours is None:
            return None
        if self.at_most is not None:
            return ours <= self.at_most
        return None if self.at_least is None else ours >= self.at_least

    def as_json(self) -> dict[str, object]:
        return vars(self) | {"case": str(self.case), "ratio": self.ratio(), "met": self.met()}


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    decimals = min(4, max(0, 3 - math.floor(math.log10(abs(value))))) if value else 0
    return f"{value:,.{decimals}f}"


def _row(figure: Figure) -> list[str]:
    target = ""
    if figure.at_most is not None:
        target = f"<= {figure.at_most:.4g}"
    elif figure.at_least is not None:
        target = f">= {figure.at_least:.4g}"
    return [
        f"{figure.name} ({figure.unit})",
        str(figure.case),
        *(_number(figure.values[tool]) if tool in figure.values else "" for tool in Tool),
        "" if figure.ratio() is None else f"{figure.ratio():.2f}",
        target,
        {True: "met", False: "MISSED", None: ""}[figure.met()],
        figure.note,
    ]


def table(topic: str, figures: Sequence[Figure]) -> str:
    names = [figure.name for figure in figures]
    rows = [[topic.upper(), "", *Tool, "ours/dwarf", "target", "", ""]]
    rows += map(_row, sorted(figures, key=lambda figure: names.index(figure.name)))
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<>>>>><<", widths))
        .rstrip() + "\n"
        for row in rows
    )
