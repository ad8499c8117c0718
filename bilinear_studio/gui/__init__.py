"""The graphical interface: a shell, a pane framework, shared widgets, and a package for each pane."""
