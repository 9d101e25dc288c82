"""The ASGI layer around the pages: authentication, origin checks and the worker pool's lifetime."""
