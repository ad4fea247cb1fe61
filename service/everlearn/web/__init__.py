"""The dashboard and the API reference: static pages that use only the public API."""

from everlearn.web.pages import mount_dashboard

__all__ = ["mount_dashboard"]
