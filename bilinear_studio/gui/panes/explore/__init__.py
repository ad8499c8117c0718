"""The views of the Explore pane: a grid, its model, and sliders that remix it."""
