"""The launcher in a temporary checkout. The programs that it starts are recorded, not run."""

import ast
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARIES = "bilinear_studio/gui/system_libraries.py"
CONFIGURATION_FILES = [".python-version", "pyproject.toml", "packaging/constraints.txt"]
FIRST_RUN = ["pip install", "uv venv", "uv pip", "bilinear-studio"]
REINSTALL = FIRST_RUN[1:]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These use apt and exec.")


def create_executable(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)


def describe_command(command):
    if command[0] == sys.executable:
        return "pip install"
    if "apt-get" in command:
        return "apt-get update" if "update" in command else "apt-get install"
    program = Path(command[0]).name
    return f"uv {command[1]}" if program == "uv" else program


class Checkout:
    def __init__(self, directory):
        self.directory = directory
        self.should_fail = lambda command: False
        self.commands = []

    def run_launcher(self, *arguments):
        """Return a short description of each command that the launcher started."""
        spec = importlib.util.spec_from_file_location("launch", self.directory / "packaging/launch.py")
        self.module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.module)
        self.commands = []
        self.exit_code = self.module.main(list(arguments))
        return list(map(describe_command, self.commands))

    def record_call(self, command, **_):
        self.commands.append(command)
        if self.should_fail(command):
            return 1
        if describe_command(command) == "pip install":
            create_executable(Path(command[command.index("--target") + 1], "bin/uv"))
        if describe_command(command) == "uv venv":
            shutil.rmtree(command[-1], ignore_errors=True)
            create_executable(Path(command[-1], "bin/python"))
        return 0

    def require_libraries(self, libraries):
        with (self.directory / LIBRARIES).open("a") as file:
            file.write(f"RENDERING_LIBRARIES, X11_LIBRARIES = {{}}, {libraries}\n")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    checkout = Checkout(tmp_path / "Müller [1]")
    for name in (*CONFIGURATION_FILES, "packaging/launch.py", LIBRARIES):
        (checkout.directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, checkout.directory / name)
    checkout.require_libraries({})
    for name in ("apt-get", "objdump"):
        create_executable(tmp_path / "bin" / name)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(os, "execv", lambda *_: None)
    monkeypatch.setattr(subprocess, "call", checkout.record_call)
    return checkout


def test_launcher_installs_once_and_forwards_arguments(checkout):
    assert checkout.run_launcher() == FIRST_RUN
    assert checkout.run_launcher("info", "my faces") == ["bilinear-studio"]
    assert checkout.commands[0][1:] == ["info", "my faces"]


def test_launcher_installs_only_pinned_wheels(checkout):
    checkout.run_launcher("test")
    installs = [command for command in checkout.commands if "install" in command]
    assert len(installs) == 3
    assert all({"--only-binary=:all:", "packaging/constraints.txt"} < set(command) for command in installs)


def test_launcher_prefers_uv_on_the_search_path(checkout, tmp_path):
    create_executable(tmp_path / "bin/uv")
    assert checkout.run_launcher() == REINSTALL


def test_launcher_requests_the_python_of_the_version_file(checkout):
    (checkout.directory / ".python-version").write_text("3.99\n")
    checkout.run_launcher()
    assert checkout.commands[1][-3:-1] == ["--python", "3.99"]


@pytest.mark.parametrize(
    ("step", "expected"), [("pip install", "Install uv"), ("uv venv", r"Install Python 3\.\d+ ")]
)
def test_launcher_names_the_missing_tool_in_one_line(checkout, step, expected):
    checkout.should_fail = lambda command: describe_command(command) == step
    with pytest.raises(SystemExit, match=f"^{expected}.*$"):
        checkout.run_launcher()


@pytest.mark.parametrize("name", CONFIGURATION_FILES)
def test_launcher_reinstalls_after_a_configuration_change(checkout, name):
    checkout.run_launcher()
    with (checkout.directory / name).open("a") as file:
        file.write("\n")
    assert checkout.run_launcher() == REINSTALL


def test_launcher_reinstalls_after_the_checkout_moves(checkout):
    checkout.run_launcher()
    checkout.directory = checkout.directory.rename(checkout.directory.with_name("moved"))
    assert checkout.run_launcher() == REINSTALL


def test_launcher_reinstalls_after_python_is_removed(checkout):
    checkout.run_launcher()
    (checkout.module.ENVIRONMENT / "bin/python").unlink()
    assert checkout.run_launcher() == REINSTALL


def test_launcher_retries_a_failed_installation(checkout):
    checkout.should_fail = lambda command: describe_command(command) == "uv pip"
    with pytest.raises(SystemExit, match="could not be installed"):
        checkout.run_launcher()
    checkout.should_fail = lambda command: False
    assert checkout.run_launcher() == REINSTALL


def test_failure_to_install_the_checks_keeps_the_studio_installed(checkout):
    checkout.run_launcher()
    checkout.should_fail = lambda command: describe_command(command) == "uv pip"
    with pytest.raises(SystemExit, match="could not be installed"):
        checkout.run_launcher("test")
    assert checkout.run_launcher() == ["bilinear-studio"]


def test_test_command_runs_every_check_and_reports_any_failure(checkout):
    checks = ["ruff", "ruff", "lint-imports", "mypy", "pytest"]
    assert checkout.run_launcher("test") == [*FIRST_RUN[:-1], "uv pip", *checks]
    assert checkout.exit_code == 0
    checkout.should_fail = lambda command: "format" in command
    assert checkout.run_launcher("test") == checks
    assert checkout.exit_code == 1


def test_missing_libraries_are_installed_for_root_and_named_for_others(checkout, monkeypatch, capsys):
    checkout.require_libraries({"libabsent.so.0": "libabsent0"})
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert checkout.run_launcher() == FIRST_RUN
    assert "sudo apt-get install -y libabsent0\n" in capsys.readouterr().err
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert checkout.run_launcher() == ["apt-get update", "apt-get install", "bilinear-studio"]
    assert checkout.commands[1][-1] == "libabsent0"


def test_bundle_is_built_in_a_new_environment(checkout):
    assert checkout.run_launcher("bundle") == [*FIRST_RUN[:-1], "python"]
    assert checkout.run_launcher("bundle") == ["uv venv", "uv pip", "python"]
    assert checkout.commands[1][-2:] == ["--group", "bundle"]
    assert "--no-binary=bilinear-studio" in checkout.commands[1]
    assert not checkout.module.ENVIRONMENT.exists()


@pytest.mark.parametrize("name", ["packaging/launch.py", LIBRARIES])
def test_launcher_files_parse_on_python_3_9(name):
    assert ast.parse((ROOT / name).read_text(encoding="utf-8"), feature_version=(3, 9)).body
