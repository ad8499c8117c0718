"""The Generalise pane: a page for each of the paper's three tasks (figure 1)."""

from pathlib import Path
from typing import ClassVar, override

from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.gui.framework.paged_pane import PagedPane
from bilinear_studio.gui.framework.registry import is_grid_source


class GeneralisePane(PagedPane):
    PAGES: ClassVar = {
        "classify": ("generalise.classify.page:ClassifyPage", "Name familiar content in styles that are new"),
        "extrapolate": (
            "generalise.extrapolate.page:ExtrapolatePage",
            "Complete a style from some of its cells",
        ),
        "translate": (
            "generalise.translate.page:TranslatePage",
            "Take apart one picture whose style and content are both new",
        ),
    }

    @override
    def receive_message(self, message: object) -> None:
        assert isinstance(message, OpenGridMessage)
        self.show_page(message.page, open_demo=False).receive_message(message)

    @override
    def select_page_for_path(self, path: Path) -> str:
        return self.current_page_name if is_grid_source(path) else "translate"
