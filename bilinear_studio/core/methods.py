"""The registry of a task's methods, which supplies the text of commands, menus and error messages."""

from collections.abc import Iterator
from dataclasses import dataclass

from bilinear_studio.core.errors import InputError


@dataclass(frozen=True)
class Method[Implementation]:
    """One way to perform a task.

    Attributes:
        name: The value of `method` in Python, of `--method`, and in stored files.
        title: The label in the window.
        description: One sentence for the command's help and the window's tooltip.
        implementation: The function, class or parameters that the task runs.
    """

    name: str
    title: str
    description: str
    implementation: Implementation


class MethodRegistry[Implementation]:
    """The `methods` of one task, in display order. The first is the default."""

    def __init__(self, *methods: Method[Implementation]) -> None:
        self._methods = {method.name: method for method in methods}

    def __iter__(self) -> Iterator[Method[Implementation]]:
        return iter(self._methods.values())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._methods)

    @property
    def default(self) -> Method[Implementation]:
        return next(iter(self))

    def get_method(self, name: str) -> Method[Implementation]:
        """Return the method called `name`, or raise an `InputError` that lists the valid names."""
        if name not in self._methods:
            raise InputError(f"method must be one of {', '.join(self.names)}, got {name!r}.")
        return self._methods[name]
