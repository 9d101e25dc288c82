"""The use cases that the dashboard, the command line and the Python API share."""
