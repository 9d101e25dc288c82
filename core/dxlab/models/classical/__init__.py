"""Estimators that take a feature matrix."""
