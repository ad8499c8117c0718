"""The drop-down list of a task's methods."""

from collections.abc import Callable

from PySide6.QtWidgets import QComboBox

from bilinear_studio.core.methods import MethodRegistry


class MethodBox(QComboBox):
    """Lists `methods`, and calls `set_method` with the name of the one that the user chooses."""

    def __init__[Implementation](
        self, methods: MethodRegistry[Implementation], set_method: Callable[[str], object]
    ) -> None:
        super().__init__()
        self._names = methods.names
        self.setAccessibleName("Method")
        self.addItems([method.title for method in methods])
        self.setToolTip("\n".join(f"{method.title}: {method.description}" for method in methods))
        self.activated.connect(lambda index: set_method(self._names[index]))

    def show_method(self, name: str) -> None:
        self.setCurrentIndex(self._names.index(name))

    def activate_next_method(self) -> None:
        self.activated.emit((self.currentIndex() + 1) % self.count())
