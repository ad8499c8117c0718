"""Reading directories of images, arrays and tables as grids."""
