"""Inference and external validation with a saved model."""
