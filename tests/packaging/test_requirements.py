import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
LINES = (ROOT / "packaging/constraints.txt").read_text(encoding="utf-8").splitlines()
PINS = dict(line.split("==") for line in LINES if not line.startswith("#"))
GROUPS = PROJECT["dependency-groups"]
SPECIFIERS = {
    canonicalize_name(requirement.name): requirement.specifier
    for requirement in map(
        Requirement, PROJECT["project"]["dependencies"] + GROUPS["test"] + GROUPS["bundle"]
    )
}


def test_constraints_pin_every_requirement_within_its_range():
    assert [
        name for name, versions in SPECIFIERS.items() if name not in PINS or PINS[name] not in versions
    ] == []
    assert all(re.fullmatch(r"[\w.-]+", word) for pin in PINS.items() for word in pin)


def test_requirements_exclude_versions_that_break_plots():
    assert "6.9.1" not in SPECIFIERS["pyside6-essentials"]
    assert "0.13.7" not in SPECIFIERS["pyqtgraph"]


def test_constraints_include_no_second_qt():
    assert [name for name in PINS if name.startswith(("opencv", "pyqt5", "pyqt6"))] == []


def test_requirements_have_no_upper_bounds():
    operators = {clause.operator for specifier in SPECIFIERS.values() for clause in specifier}
    assert operators <= {">="}
