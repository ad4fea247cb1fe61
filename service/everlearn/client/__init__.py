"""The Python client. It speaks HTTP, returns the domain's records, and imports no torch."""

from everlearn.client.jobs import HeldBack, JobFailed
from everlearn.client.model import RemoteModel
from everlearn.client.progress import Progress
from everlearn.client.service import Client
from everlearn.domain.errors import (
    BadInput,
    Conflict,
    EverlearnError,
    Forbidden,
    Gone,
    NotFound,
    Overloaded,
    TooLarge,
    Unauthorized,
    Unavailable,
)

__all__ = [
    "BadInput",
    "Client",
    "Conflict",
    "EverlearnError",
    "Forbidden",
    "Gone",
    "HeldBack",
    "JobFailed",
    "NotFound",
    "Overloaded",
    "Progress",
    "RemoteModel",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
]
