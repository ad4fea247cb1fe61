"""Errors that users see. A message names the cause and the mend."""

from everlearn.domain.record import Record


class Problem(Record):
    code: str
    message: str


class EverlearnError(Exception):
    status = 500
    code = "internal"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(code=code or self.code, message=message)


class Unauthorized(EverlearnError):
    status, code = 401, "unauthorized"


class Forbidden(EverlearnError):
    status, code = 403, "forbidden"


class NotFound(EverlearnError):
    status, code = 404, "not_found"


class Conflict(EverlearnError):
    status, code = 409, "conflict"


class Gone(EverlearnError):
    status, code = 410, "gone"


class TooLarge(EverlearnError):
    status, code = 413, "too_large"


class BadInput(EverlearnError):
    status, code = 422, "bad_input"


class Overloaded(EverlearnError):
    status, code = 429, "overloaded"


class Unavailable(EverlearnError):
    """Something that the service depends on is down or full; trying again later may work."""

    status, code = 503, "unavailable"


class Interrupted(Exception):
    """This worker must put the job down, to be carried on later. Save a checkpoint and re-raise."""


class Abandoned(Exception):
    """The job was cancelled, or its lease went to another worker. Nothing more may be written."""
