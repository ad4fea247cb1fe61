"""The whole loop in a few minutes: `python -m everlearn.demo`."""
