"""The experiments of both papers. Each `reproduce_*` function returns one section of the report."""
