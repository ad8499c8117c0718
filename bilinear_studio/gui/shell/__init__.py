"""The application around the panes: the main window, projects, autosaves and help."""
