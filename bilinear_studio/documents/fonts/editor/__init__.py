"""The font editor: its state, background completion, loading, outline edits and stored form."""
