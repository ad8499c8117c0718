"""The Lips pane."""
