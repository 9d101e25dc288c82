"""The views of single cells."""
