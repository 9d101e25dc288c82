"""Scores, confidence intervals, thresholds and calibration."""
