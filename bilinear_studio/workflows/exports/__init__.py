"""Images, movies, tables and reports that are rendered from models and results."""
