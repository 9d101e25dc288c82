"""The file formats that hold a table."""
