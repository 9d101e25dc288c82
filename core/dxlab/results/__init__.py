"""Scores, tables and sentences that derive from a stored study."""
