"""The Fonts pane."""
