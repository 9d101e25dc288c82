"""One script per page. Shared parts are in `components`."""
