"""The documents of the Fonts pane: the editor, Compare and Warp."""
