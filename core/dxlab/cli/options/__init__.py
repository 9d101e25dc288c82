"""Argument parsers. They import no heavy library, so that --help is fast."""
