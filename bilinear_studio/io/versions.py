"""The program version that files record, and the message for a file of a newer format."""

from functools import cache


@cache
def get_program_version() -> str:
    """Return the program's name and version, as stored under the key `program`."""
    from importlib.metadata import version  # Slow to import, and launch writes no file.

    return f"Bilinear Studio {version('bilinear-studio')}"


def format_newer_version_message(file_version: int, supported_version: int, writer: object) -> str:
    """Return the rest of a sentence that starts with the file's name. `writer` is its stored `program`."""
    writer_prefix = f"{' '.join(writer.split())[:40]}, " if isinstance(writer, str) else ""
    return (
        f"is from a newer version ({writer_prefix}format {file_version}), "
        f"and {get_program_version()} reads up to format {supported_version}. "
        "Update to open it"
    )
