"""The prompt that precedes any loss of unsaved work."""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget


def prompt_save_changes(parent: QWidget, question: str) -> QMessageBox.StandardButton:
    """Show `question`, and return Save, Discard or Cancel."""
    button = QMessageBox.StandardButton
    options = button.Save | button.Discard | button.Cancel
    return QMessageBox.question(parent, "Unsaved work", question, options, button.Save)


def join_names(names: Iterable[str]) -> str:
    """Return the distinct `names`, of which there is at least one, as "a, b and c"."""
    *leading_names, last_name = dict.fromkeys(names)
    return f"{', '.join(leading_names)} and {last_name}" if leading_names else last_name


IMAGE_EXPORT_FORMATS = {"PNG picture": ".png", "JPEG picture": ".jpg", "TIFF picture": ".tif"}
TABLE_EXPORT_FORMATS = {"CSV table": ".csv"}


def prompt_open_file(parent: QWidget, title: str, description: str, suffixes: Iterable[str]) -> Path | None:
    """Return an existing file with one of `suffixes`, or None if the user cancels."""
    selected, _ = QFileDialog.getOpenFileName(parent, title, filter=_format_filter(description, suffixes))
    return _resolve_selection(selected) if selected else None


def prompt_open_files(parent: QWidget, title: str, description: str, suffixes: Iterable[str]) -> list[Path]:
    """As `prompt_open_file`, for any number of files."""
    selected, _ = QFileDialog.getOpenFileNames(parent, title, filter=_format_filter(description, suffixes))
    return list(dict.fromkeys(map(_resolve_selection, selected)))


def prompt_directory(parent: QWidget, title: str) -> Path | None:
    selected = QFileDialog.getExistingDirectory(parent, title)
    return Path(selected) if selected else None


def prompt_save_path(parent: QWidget, title: str, name: str, formats: dict[str, str]) -> Path | None:
    """Return a path to write, or None if the user cancels.

    `name` is the proposed stem. `formats` maps a description to its suffix, such as {"PNG": ".png"}. The
    suffix of a plain directory is empty.
    """
    extensions = {f"{description} (*{suffix})": suffix[1:] for description, suffix in formats.items()}
    default_suffix = next(iter(formats.values()))
    dialog = QFileDialog(parent, title, filter=";;".join(extensions))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    # The dialog appends the suffix itself, so that its overwrite warning concerns the final name.
    dialog.setDefaultSuffix(default_suffix[1:])
    dialog.filterSelected.connect(lambda name_filter: dialog.setDefaultSuffix(extensions[name_filter]))
    # Save would navigate into a directory of the proposed name, such as the last UFO, and export nothing.
    directory = Path(dialog.directory().path())
    file_names = (f"{stem}{default_suffix}" for stem in generate_numbered_names(name))
    dialog.selectFile(next(file_name for file_name in file_names if not (directory / file_name).is_dir()))
    selected = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return selected


def generate_numbered_names(name: str) -> Iterator[str]:
    """Yield `name`, `name-2`, `name-3` and so on, without end."""
    yield name
    for number in count(2):
        yield f"{name}-{number}"


def _format_filter(description: str, suffixes: Iterable[str]) -> str:
    """Return a name filter. A dialog navigates into a UFO directory, so its marker file is listed too."""
    patterns = " ".join("*.ufo metainfo.plist" if suffix == ".ufo" else f"*{suffix}" for suffix in suffixes)
    return f"{description} ({patterns});;All files (*)"


def _resolve_selection(selected: str) -> Path:
    """Return the path `selected`, or the UFO directory whose property list it is."""
    path = Path(selected)
    return path.parent if path.suffix == ".plist" and path.parent.suffix.lower() == ".ufo" else path
