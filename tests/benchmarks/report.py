"""Formats measurements and their targets as rows of a Markdown table."""

import pkgutil
from collections import namedtuple

TARGET_HEADER = "What", "Ours", "Beside", "Target", "Verdict"
MISSED = "**missed**"
FAILED = "**failed**"


def format_duration(seconds):
    if seconds >= 1:
        return f"{seconds:.1f} s"
    if seconds >= 0.01:
        return f"{1000 * seconds:.0f} ms"
    if seconds >= 0.001:
        return f"{1000 * seconds:.1f} ms"
    return f"{1000 * seconds:.2f} ms"


class TargetRow(
    namedtuple(
        "TargetRow",
        "description value baseline baseline_name min_speedup max_slowdown max_value value_format",
        defaults=(None, "", None, None, None, ""),
    )
):
    """A measurement, which must meet every target that is given.

    `min_speedup` and `max_slowdown` are ratios to `baseline`. `value`, `baseline` and `max_value` are
    seconds, unless there is a `value_format`, such as "{:.0f} MB".
    """

    @property
    def verdict(self):
        if self.baseline is None and (self.min_speedup or self.max_slowdown):
            return "not run"
        checks = []
        if self.min_speedup:
            checks.append(self.value * self.min_speedup <= self.baseline)
        if self.max_slowdown:
            checks.append(self.value <= self.max_slowdown * self.baseline)
        if self.max_value:
            checks.append(self.value <= self.max_value)
        if not checks:
            return ""
        return "held" if all(checks) else MISSED

    @property
    def cells(self):
        format_value = self.value_format.format if self.value_format else format_duration
        value_cell = format_value(self.value)
        baseline_cell = self.baseline_name
        if self.baseline is not None:
            baseline_cell += f" {format_value(self.baseline)}"
            if self.min_speedup:
                value_cell += f", {self.baseline / self.value:.1f}× faster"
            elif self.max_slowdown:
                value_cell += f", {self.value / self.baseline:.2f}× as long"
        targets = (
            self.min_speedup and f"{self.min_speedup:g}× faster",
            self.max_slowdown and f"{self.max_slowdown:g}× as long",
            self.max_value and format_value(self.max_value),
        )
        return self.description, value_cell, baseline_cell, ", ".join(filter(None, targets)), self.verdict


def print_rows(rows):
    """Print `rows`, each a `TargetRow` or a sequence of cells, and return the cells of each."""
    printed_rows = []
    for row in rows:
        cells = row.cells if isinstance(row, TargetRow) else row
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        printed_rows.append(cells)
    return printed_rows


def print_benchmark(location, *arguments):
    """Print the rows that the function at `location`, such as "launch:measure_launch", yields."""
    return print_rows(pkgutil.resolve_name(f"tests.benchmarks.{location}")(*arguments))
