"""Per-user persistent state: preferences, autosaves and the log. A plain `MainWindow` uses none of it."""
