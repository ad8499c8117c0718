"""The editable lip study: its clips, their tracks, and the edits that the Lips pane offers."""
