"""A toy modality: 1-D signals, stored as JSON in a file with the suffix .signals."""
