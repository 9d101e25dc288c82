"""Nested cross-validation grouped by patient, and hyperparameter search."""
