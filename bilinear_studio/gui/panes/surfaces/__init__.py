"""The views of the Surfaces pane. Read `pane` first. The state is in `documents.surfaces`."""
