"""Convolutional networks, written against Keras's own API. Keras loads only when one is run."""
