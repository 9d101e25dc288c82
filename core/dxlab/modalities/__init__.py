"""Modality-specific code, in one package per modality."""
