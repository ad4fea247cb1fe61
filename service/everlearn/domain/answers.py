"""When two answers are the same answer."""

import re
import unicodedata

_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\s.,:/-]+(?=\d)")
_MINUS = re.compile(r"^\s*-\s*(?=\d)")


def plain_answer(text: str) -> str:
    """Without case, spacing and punctuation, except that 1.5, 15 and -15 stay apart."""
    text = unicodedata.normalize("NFKC", text).casefold()
    marked = _MINUS.sub("−", _BETWEEN_DIGITS.sub("⋅", text))
    kept = "".join(c for c in marked if not c.isspace() and unicodedata.category(c)[0] != "P")
    return kept or text.strip()
