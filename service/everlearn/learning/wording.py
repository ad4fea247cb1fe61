"""Counts and lists for messages."""

from collections.abc import Collection
from itertools import islice

_SHOWN = 5


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def some(names: Collection[str], *, quote: bool = True) -> str:
    shown = ", ".join(repr(name) if quote else name for name in islice(names, _SHOWN))
    return shown if len(names) <= _SHOWN else f"{shown} and {len(names) - _SHOWN:,} more"
