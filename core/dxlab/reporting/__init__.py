"""`report.html`: one file about a study, which opens offline."""
