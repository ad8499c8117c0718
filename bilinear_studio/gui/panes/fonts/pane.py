"""The Fonts pane: the font editor, and the Compare and Warp pages for section 5 of the paper."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, override

from bilinear_studio.gui.framework.paged_pane import PagedPane
from bilinear_studio.io.suffixes import FONT_SUFFIXES


class FontsPane(PagedPane):
    PAGES: ClassVar = {
        "editor": ("fonts.editor.page:EditorPage", "Draw a few letters, and refine a draft of the rest"),
        "compare": ("fonts.compare.page:ComparePage", "See each model's letters beside the true ones"),
        "warp": ("fonts.warp.page:WarpPage", "Describe a shape by where its ink must flow"),
    }

    @override
    def select_page_for_path(self, path: Path) -> str:
        """Every page opens a font, and Warp also opens one drawing. Any other `path` goes to the editor."""
        if path.suffix.lower() in FONT_SUFFIXES or (self.current_page_name == "warp" and path.is_file()):
            return self.current_page_name
        return "editor"

    @override
    def open_paths(self, paths: Sequence[Path]) -> None:
        self.show_page("editor").open_paths(paths)
