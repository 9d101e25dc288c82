"""The tables and figures of a diagnostic accuracy paper, which the manuscript, the report and the Paper page share."""
