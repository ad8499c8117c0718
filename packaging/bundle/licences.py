"""Trace every file in the bundle to its owner, and gather the owners' licences."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import Distribution, distribution, distributions
from pathlib import Path
from typing import Any

from bundle import BUILD_DIRECTORY, COMMAND, RECIPE_DIRECTORY, ROOT

NOTICE = re.compile(r"licen[cs]e|copying|notice|authors|^OFL|\.(cdx|cyclonedx)\.json$", re.IGNORECASE)
CREDIT = ("README.md", "CREDITS.md", "faces.json")
# The directories into which a wheel's makers copy other people's libraries.
VENDORED = re.compile(r"\.libs/|/\.dylibs/|/Qt/lib/|/portaudio-binaries/")


@dataclass(frozen=True)
class Component:
    name: str
    terms: str
    source: str
    texts: tuple[tuple[str, Path], ...]
    """Each licence file's name among the component's notices, and where it is now."""


def gather_licences(sources: Iterable[str], directory: Path) -> Path:
    """Fill `directory` with the licences of these files and an index, or stop the build if one has none."""
    components = _find_components(sources)
    shutil.rmtree(directory, ignore_errors=True)
    index = (RECIPE_DIRECTORY / "licences/README.txt").read_text(encoding="utf-8")
    for component in sorted(components, key=lambda component: component.name.lower()):
        for name, text in component.texts:
            (copy := directory / component.name / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, copy)
        index += f"\n{component.name}\n    {component.terms}\n    {component.source}\n"
    (directory / "README.txt").write_text(index, encoding="utf-8")
    return directory


def _find_components(sources: Iterable[str]) -> set[Component]:
    wheels = {wheel.name: _describe_wheel(wheel) for wheel in distributions()}
    owners = {
        Path(str(file.locate())): wheels[wheel.name]
        for wheel in distributions()
        for file in wheel.files or ()
    }
    listed = tomllib.loads((RECIPE_DIRECTORY / "licences/listed.toml").read_text(encoding="utf-8"))
    components, unlicensed = {_describe_studio(), _describe_python()}, []
    # A namespace package has no file, and its source is given as a dash.
    for path in {Path(source) for source in sources if source != "-"}:
        path_owners = list(_find_owners(path, owners.get(path), listed))
        if not (path_owners or _is_studio_or_python(path)):
            unlicensed.append(str(path))
        components.update(path_owners)
    if unlicensed:
        sys.exit(
            "\n  ".join(["No licence is known for these. Add them to listed.toml:", *sorted(unlicensed)])
        )
    return components


def _find_owners(
    path: Path, wheel: Component | None, listed: dict[str, dict[str, Any]]
) -> Iterator[Component]:
    if not wheel and not _is_studio_or_python(path) and (package := _describe_debian_package(path)):
        yield package
        return
    matches = {name: entry for name, entry in listed.items() if re.search(entry["files"], path.as_posix())}
    for name, entry in matches.items():
        texts = tuple((text, RECIPE_DIRECTORY / "licences" / text) for text in entry.get("texts", ()))
        yield Component(name, entry["terms"], entry["source"], texts)
    if wheel and wheel.texts and not VENDORED.search(path.as_posix()):
        yield wheel


def _is_studio_or_python(path: Path) -> bool:
    if "site-packages" in path.parts:
        return "bilinear_studio" in path.parts[path.parts.index("site-packages") :] or any(
            part.startswith("bilinear_studio-") for part in path.parts
        )
    homes = (
        RECIPE_DIRECTORY,
        BUILD_DIRECTORY,
        Path(sysconfig.get_path("stdlib")),
        Path(sys.base_prefix, "DLLs"),
    )
    interpreter = re.fullmatch(r"libpython3.*|python3\d*\.dll|Python", path.name)
    framework = "Python.framework" in path.parts and path.name == "Info.plist"
    return bool(interpreter) or framework or any(map(path.is_relative_to, homes))


def _describe_wheel(wheel: Distribution) -> Component:
    files = [file for file in wheel.files or () if NOTICE.search(file.name) and file.suffix[:3] != ".py"]
    texts = tuple((str(file).rpartition("-info/")[2], Path(str(file.locate()))) for file in files)
    if wheel.name == COMMAND or all(name.startswith("sboms/") for name, _ in texts):
        texts = ()
    terms = wheel.metadata.get_all("License-Expression", ["See its directory"])[0]
    return Component(wheel.name, terms, f"https://pypi.org/project/{wheel.name}/{wheel.version}/", texts)


def _describe_studio() -> Component:
    """In the layout of the repository, so that the links in the credits work."""
    notices = [
        path for path in ROOT.glob("resources/**/*") if NOTICE.search(path.name) or path.name in CREDIT
    ]
    texts = [ROOT / "LICENSE", ROOT / "docs/credits.md", *notices]
    return Component(
        COMMAND,
        "MIT. Its demos, fonts and lip model have their own terms: see docs/credits.md in its directory",
        f"The repository that this was built from, at version {distribution(COMMAND).version}",
        tuple((path.relative_to(ROOT).as_posix(), path) for path in texts),
    )


def _describe_python() -> Component:
    texts = [Path(home, "LICENSE.txt") for home in (sysconfig.get_path("stdlib"), sys.base_prefix)]
    text = next((text for text in texts if text.exists()), texts[0])
    source = f"https://www.python.org/ftp/python/{platform.python_version()}/"
    return Component("Python", "PSF-2.0", source, ((text.name, text),))


def _describe_debian_package(path: Path) -> Component | None:
    if not shutil.which("dpkg-query"):
        return None
    # /lib is a link to /usr/lib, and a package may have installed its file through either.
    real = str(path.resolve())
    owner = _query_dpkg("--search", real, real.removeprefix("/usr")).partition(": ")[0]
    notice = Path("/usr/share/doc", owner.partition(":")[0], "copyright")
    if not (owner and notice.exists()):
        return None
    name, version = _query_dpkg("--show", "--showformat=${source:Package} ${source:Version}", owner).split()
    notice_text = notice.read_text(encoding="utf-8")
    cited = [text for text in Path("/usr/share/common-licenses").iterdir() if str(text) in notice_text]
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    texts = tuple((text.name, text) for text in [notice, *cited])
    return Component(
        notice.parent.name, "See its directory", f"{system}: apt-get source {name}={version}", texts
    )


def _query_dpkg(*arguments: str) -> str:
    return subprocess.run(["dpkg-query", *arguments], capture_output=True, encoding="utf-8").stdout
