"""Readers of thermograms and other images, with their classes and patients."""
