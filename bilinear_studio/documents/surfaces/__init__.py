"""The Surfaces pane without Qt. Read `state`, then `document`.

Array shapes use N for samples, D for columns and M for points that cover a fitted surface.
"""
