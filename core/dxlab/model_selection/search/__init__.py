"""Hyperparameter search within a training set."""
