"""Thumbnails of single cells."""
