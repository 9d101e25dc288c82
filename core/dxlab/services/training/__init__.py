"""Training a study as a resumable job."""
