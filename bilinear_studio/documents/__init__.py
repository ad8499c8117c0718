"""The editable state of each pane, with its history, results and stored form. Nothing here imports Qt."""
