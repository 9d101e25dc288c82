"""Widgets and session state shared by the pages."""
