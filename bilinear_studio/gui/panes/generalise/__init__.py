"""The Generalise pane: classify, extrapolate and translate."""
