"""Donors: all cells of one donor as one sample."""
