"""Combination of several diagnostic tests."""
