"""Exploratory analysis of a dataset."""
