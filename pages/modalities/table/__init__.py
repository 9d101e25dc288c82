"""The views of tables."""
