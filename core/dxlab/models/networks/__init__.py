"""The registered networks and frozen backbones. Their Keras code is in `models.neural`."""
