"""The HTTP service."""

from everlearn.api.app import create_app

__all__ = ["create_app"]
