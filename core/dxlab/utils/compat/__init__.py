"""Every use of a private API of a dependency, each with an upper version bound in `pyproject.toml` and a test."""
