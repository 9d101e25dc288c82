"""Which samples belong to one patient, established from the data."""
