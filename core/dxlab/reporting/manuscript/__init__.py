"""The files for a paper: a Word document, vector figures, tables and checklists."""
