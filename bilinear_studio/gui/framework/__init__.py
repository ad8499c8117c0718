"""The infrastructure of the panes: base classes, background jobs, actions and messages."""
