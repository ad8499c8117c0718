"""The only code that touches file formats."""
