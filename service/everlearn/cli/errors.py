"""The one place where an error becomes a message and an exit code."""

from typing import Any

import typer
from typer.core import TyperGroup

from everlearn.cli.output import ExitCode, note, show

_BY_STATUS = {
    400: ExitCode.BAD_INPUT,
    401: ExitCode.DENIED,
    403: ExitCode.DENIED,
    404: ExitCode.NOT_FOUND,
    409: ExitCode.CONFLICT,
    410: ExitCode.NOT_FOUND,
    413: ExitCode.BAD_INPUT,
    422: ExitCode.BAD_INPUT,
    429: ExitCode.UNAVAILABLE,
    503: ExitCode.UNAVAILABLE,
}

# The service words its mends for HTTP. These say how to make them here.
_HINTS = {
    "model_not_found": "`everlearn models` lists them, and `everlearn create` makes one.",
    "version_not_found": "`everlearn versions MODEL` lists them.",
    "task_not_found": "`everlearn tasks MODEL` lists them.",
    "task_exists": "Here that is --append or --replace.",
    "wrong_kind": "A classifier takes `everlearn classify`, and a VQA model `everlearn ask`.",
    "unauthorized": "Put the key in EVERLEARN_API_KEY.",
}


class Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except (typer.Exit, BrokenPipeError):
            raise
        except Exception as error:
            explained = _explain(error)
            if explained is None:
                raise
            code, message, exit_code = explained
            note(f"Error: {message}", "red")
            if code in _HINTS:
                note(_HINTS[code], "dim")
            show(context.meta.get("json", False), {"error": {"code": code, "message": message}})
            raise typer.Exit(exit_code) from None


def _explain(error: Exception) -> tuple[str, str, ExitCode] | None:
    from pydantic import ValidationError

    from everlearn.domain.errors import EverlearnError

    match error:
        case EverlearnError(problem=problem, status=status):
            return problem.code, problem.message, _BY_STATUS.get(status, ExitCode.FAILED)
        case ValidationError():
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            return "bad_input", f"Bad {error.title}. {'; '.join(faults)}.", ExitCode.BAD_INPUT
        case OSError():
            return "os_error", str(error), ExitCode.FAILED
    return None
