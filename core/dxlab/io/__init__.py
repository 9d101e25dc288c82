"""Readers of table and image files."""
