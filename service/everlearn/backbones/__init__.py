"""Adapters around pretrained models, and the runtimes that make them fast."""
