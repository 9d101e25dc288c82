"""Reading a table from a file or a data frame."""
