"""A multipart body as one run of bytes and an index, however many parts it has.

Starlette's reader keeps a file open for each part, and takes a body that was cut short.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO
from urllib.parse import unquote

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from everlearn.domain.errors import BadInput


@dataclass(frozen=True, slots=True)
class Part:
    field: str
    filename: str | None
    start: int
    size: int


def is_multipart(content_type: str) -> bool:
    return content_type.lower().startswith("multipart/form-data")


class MultipartSpool:
    """Writes the parts' contents to `spool`, end to end. `check` may refuse a part or the count."""

    def __init__(
        self, content_type: str, spool: BinaryIO, check: Callable[[Part, int], None]
    ) -> None:
        self._spool = spool
        self._check = check
        self._parts: list[Part] = []
        self._header = bytearray()
        self._options: dict[bytes, bytes] = {}
        self._start = self._size = 0
        self._complete = False
        with _parse_errors():
            self._parser = MultipartParser(
                parse_options_header(content_type)[1].get(b"boundary", b""),
                {
                    "on_header_field": self._on_header,
                    "on_header_value": self._on_header,
                    "on_header_end": self._on_header_end,
                    "on_part_data": self._on_data,
                    "on_part_end": self._on_part_end,
                    "on_end": self._on_end,
                },
            )

    def write(self, chunk: bytes) -> None:
        with _parse_errors():
            self._parser.write(chunk)

    def finish(self) -> list[Part]:
        if not self._complete:
            raise _malformed("it ends before its closing boundary")
        return self._parts

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower().startswith(b"content-disposition"):
            self._options = parse_options_header(bytes(self._header))[1]
        self._header.clear()

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        self._size += self._spool.write(memoryview(data)[start:end])

    def _on_part_end(self) -> None:
        names = {key: _unescaped(value) for key, value in self._options.items()}
        part = Part(names.get(b"name", ""), names.get(b"filename"), self._start, self._size)
        self._parts.append(part)
        self._check(part, len(self._parts))
        self._start, self._size, self._options = self._start + self._size, 0, {}

    def _on_end(self) -> None:
        self._complete = True


def _unescaped(name: bytes) -> str:
    """Clients escape these three, as the HTML standard says, and not `%` itself."""
    return re.sub("%22|%0D|%0A", lambda found: unquote(found[0]), name.decode(errors="replace"))


@contextmanager
def _parse_errors() -> Iterator[None]:
    try:
        yield
    except FormParserError as error:
        raise _malformed(str(error)) from error


def _malformed(cause: str) -> BadInput:
    return BadInput(
        f"The multipart body is malformed: {cause[:200]}. "
        "Let your HTTP client write both the body and its Content-Type.",
        code="bad_multipart",
    )
