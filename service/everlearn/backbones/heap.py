"""Hands freed memory back to the system."""

import ctypes
import platform


def trim_heap() -> None:
    """glibc keeps freed tensors' pages, and batches of changing shapes reuse them badly."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
