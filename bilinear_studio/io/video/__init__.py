"""Reading, seeking in and writing videos."""
