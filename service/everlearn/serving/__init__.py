"""Answers predictions from versions held in memory, batching what arrives together."""

from everlearn.serving.serving import Media, Serving

__all__ = ["Media", "Serving"]
