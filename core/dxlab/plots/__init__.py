"""Functions that build Plotly figures from tables."""
