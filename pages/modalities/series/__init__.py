"""The pages' parts for series of frames or views."""
