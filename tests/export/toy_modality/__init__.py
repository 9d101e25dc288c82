"""A modality with no export adapter, whose inference adapter only reads samples."""
