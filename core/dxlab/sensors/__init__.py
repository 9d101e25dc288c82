"""Thermograms as a device with a few temperature sensors would read them."""
