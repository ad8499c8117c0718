"""Importing a directory, an array or a table as a grid: the dialog, and the base pane that uses it."""
