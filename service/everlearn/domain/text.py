"""Users' text, made fit for messages, and safe for the places that would otherwise act on it."""

import re
from collections.abc import Collection
from itertools import islice

# Control characters, line separators, marks that reorder a line, and halves of a character.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def some(names: Collection[str], most: int = 5, *, quote: bool = True) -> str:
    """The first few, and how many more there are."""
    shown = ", ".join(repr(name[:200]) if quote else name for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def printable(text: str) -> str:
    """One line for a terminal, with anything that it would obey spelled out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def spreadsheet_cell(value: object) -> object:
    """A value for a CSV. Text that a spreadsheet would run as a formula gets a leading quote."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown_text(text: str) -> str:
    """One line of Markdown, in a table's cell too, that renders as it is written."""
    return re.sub(r"[\\`*_\[\]<>|&#~$]", r"\\\g<0>", printable(text))
