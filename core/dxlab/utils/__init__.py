"""Errors, files and serialization. Nothing here knows what a dataset or a model is."""
