"""One package for each pane. Panes hold views only, and do not import each other."""
