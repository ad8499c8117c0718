"""Run Bilinear Studio from a checkout, with nothing installed but some Python 3.

    python3 packaging/launch.py              open the window
    python3 packaging/launch.py test         run every check
    python3 packaging/launch.py bundle       build a bundle that needs no Python, in dist/
    python3 packaging/launch.py ARGUMENTS    the same as `bilinear-studio ARGUMENTS`

The first run has uv create an environment in .launcher/, which is safe to delete, on the Python that
.python-version names. This file uses old syntax, so that any system's Python can run it, and defers the
imports that only the first run needs.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAUNCHER_DIRECTORY = ROOT / ".launcher"
ENVIRONMENT = LAUNCHER_DIRECTORY / "venv"
LIBRARIES_STAMP = LAUNCHER_DIRECTORY / "libraries-found"
CONSTRAINTS = "packaging/constraints.txt"
REQUIREMENTS = {"studio": ["--editable", "."], "checks": ["--group", "test"]}
# Only the studio itself, which is pure Python, is built from source.
WHEELS_ONLY = ["--only-binary=:all:", "--no-binary=bilinear-studio"]
# Without a network, uv then fails in seconds. The user's own settings take precedence.
NETWORK_SETTINGS = {"UV_HTTP_CONNECT_TIMEOUT": "5", "UV_HTTP_RETRIES": "1", "UV_SYSTEM_CERTS": "1"}
CHECKS = (
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["lint-imports"],
    ["mypy"],
    ["pytest", "-n", "auto"],
)


def main(arguments: list[str]) -> int:
    if arguments == ["bundle"]:
        return build_bundle()
    is_testing = arguments[:1] == ["test"]
    parts = ["studio", "checks"] if is_testing else ["studio"]
    is_first_run = not all(map(is_installed, parts))
    needs_qt = is_testing or not arguments
    if is_first_run or (needs_qt and not LIBRARIES_STAMP.exists()):
        with create_lock_path().open("a") as lock:
            acquire_lock(lock.fileno())
            for part in parts:
                if not is_installed(part):
                    install_part(part)
            install_system_packages(print_advice=is_first_run or is_testing)
    if is_testing:
        return run_checks(arguments[1:])
    command = [get_program_path("bilinear-studio"), *arguments]
    if sys.platform != "win32":  # On Windows, exec neither waits nor quotes.
        os.execv(command[0], command)
    return run_program(command, Path.cwd())


def get_program_path(name: str, environment: Path = ENVIRONMENT) -> str:
    return str(environment / (f"Scripts/{name}.exe" if sys.platform == "win32" else f"bin/{name}"))


def read_configuration() -> bytes:
    """Return all that an installation depends on, including `ROOT`: an environment cannot be moved."""
    names = (".python-version", "pyproject.toml", CONSTRAINTS)
    return b"\0".join([bytes(ROOT), *((ROOT / name).read_bytes() for name in names)])


def is_installed(part: str) -> bool:
    """Return whether `part` was completely installed from this configuration, and its Python still exists."""
    stamp = ENVIRONMENT / f"{part}.stamp"
    has_python = Path(get_program_path("python")).exists()
    return has_python and stamp.exists() and stamp.read_bytes() == read_configuration()


def install_part(part: str) -> None:
    print_diagnostic(f"Installing the packages for the {part}. This happens once.")
    if part == "studio":
        create_environment(ENVIRONMENT)
    install_packages(REQUIREMENTS[part], ENVIRONMENT)
    (ENVIRONMENT / f"{part}.stamp").write_bytes(read_configuration())


def build_bundle() -> int:
    """Build from a new environment, so that the bundle holds only the pinned packages."""
    import shutil

    # All of build/, since setuptools would take deleted modules from its old copy there.
    shutil.rmtree(ROOT / "build", ignore_errors=True)
    environment = ROOT / "build/bundle/venv"
    print_diagnostic("Building the bundle. This takes a few minutes.")
    with create_lock_path().open("a") as lock:
        acquire_lock(lock.fileno())
        install_system_packages(print_advice=True, is_bundling=True)
        create_environment(environment)
    install_packages(["--link-mode=copy", ".", "--group", "bundle"], environment)
    return run_program([get_program_path("python", environment), "-m", "bundle"], ROOT / "packaging")


def find_uv() -> str:
    """Return the path of the user's uv, or of a private copy, which pip installs on first use."""
    import shutil

    directory = LAUNCHER_DIRECTORY / "uv"
    search_path = os.pathsep.join([os.environ.get("PATH", ""), str(directory / "bin")])
    if not shutil.which("uv", path=search_path):
        pip = [sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--retries=1", "--timeout=5"]
        run_setup_step(
            [*pip, "--constraint", CONSTRAINTS, "--upgrade", "--target", str(directory), "uv"],
            "Install uv (https://docs.astral.sh/uv/), and run this again. pip could not fetch it",
        )
    return shutil.which("uv", path=search_path) or "uv"


def create_environment(environment: Path) -> None:
    """Create `environment` on the Python of .python-version. uv downloads that Python if it finds none."""
    version = (ROOT / ".python-version").read_text(encoding="ascii").strip()
    python = sys.executable if version == "{}.{}".format(*sys.version_info) else version
    run_setup_step(
        [find_uv(), "venv", "--quiet", "--clear", "--python", python, str(environment)],
        f"Install Python {version} (https://www.python.org/downloads/), and run this again. "
        "uv could neither find nor download it",
    )


def install_packages(requirements: list[str], environment: Path) -> None:
    """Install `requirements` from wheels, at the pinned versions. Nothing is ever compiled."""
    install = [find_uv(), "pip", "install", "--quiet", "--python", get_program_path("python", environment)]
    run_setup_step(
        [*install, *WHEELS_ONLY, "--constraints", CONSTRAINTS, *requirements],
        "The packages could not be installed. Run this again to retry",
    )


def run_setup_step(command: list[str], failure_message: str) -> None:
    """Run `command`. If it fails, exit with one line: `failure_message`, and the path of its output."""
    import subprocess

    log_path = LAUNCHER_DIRECTORY / "setup.log"
    with log_path.open("wb") as log:
        variables = {**NETWORK_SETTINGS, **os.environ}
        if subprocess.call(command, cwd=ROOT, env=variables, stdout=log, stderr=log):
            sys.exit(f"{failure_message}: see {log_path}")


def install_system_packages(print_advice: bool, is_bundling: bool = False) -> None:
    """As root on Debian or Ubuntu, install what Qt and PyInstaller need. Otherwise print the command."""
    import runpy
    import shutil

    libraries = runpy.run_path(str(ROOT / "bilinear_studio/gui/system_libraries.py"))
    missing = libraries["find_missing_libraries"](x11=True)
    if is_bundling and sys.platform == "linux" and not shutil.which("objdump"):
        missing["objdump"] = "binutils"
    if sys.platform == "linux" and missing and shutil.which("apt-get") and os.geteuid() == 0:
        print_diagnostic(f"Installing system packages: {' '.join(missing.values())}")
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o=Dpkg::Use-Pty=0"]
        run_program([*apt, "update"], is_setup=True)
        if not run_program(
            [*apt, "install", "-y", "--no-install-recommends", *missing.values()], is_setup=True
        ):
            missing = {}
    if not missing:
        LIBRARIES_STAMP.touch()
    elif is_bundling:
        sys.exit(libraries["format_install_hint"](missing))
    elif print_advice:  # The commands work without Qt's libraries, and the window repeats the advice.
        print_diagnostic(libraries["format_install_hint"](missing))


def create_lock_path() -> Path:
    LAUNCHER_DIRECTORY.mkdir(exist_ok=True)
    (LAUNCHER_DIRECTORY / ".gitignore").write_text("*\n")
    return LAUNCHER_DIRECTORY / "lock"


def acquire_lock(descriptor: int) -> None:
    """Lock `descriptor` until its file closes, so that two first runs do not install over each other."""
    if sys.platform == "win32":
        import msvcrt

        while True:
            try:
                msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
                break
            except OSError:  # LK_LOCK times out after ten seconds.
                continue
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX)


def run_checks(pytest_arguments: list[str]) -> int:
    """Run every check, even after one fails, and return the exit code."""
    failed_checks = []
    for name, *options in CHECKS:
        title = " ".join([name, *options])
        print_diagnostic(f"== {title}")
        if run_program([get_program_path(name), *options, *(pytest_arguments if name == "pytest" else [])]):
            failed_checks.append(title)
    print_diagnostic(f"Failed: {', '.join(failed_checks)}." if failed_checks else "Every check passed.")
    return 1 if failed_checks else 0


def run_program(command: list[str], directory: Path = ROOT, is_setup: bool = False) -> int:
    """Return the exit code of `command`. Set-up output goes to stderr, since stdout may carry JSON."""
    import subprocess

    return subprocess.call(command, cwd=directory, stdout=2 if is_setup else None)


def print_diagnostic(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"Bilinear Studio could not be started: {error}")
