"""Reading delimited text and workbooks, and writing CSV."""
