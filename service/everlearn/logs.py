"""One log format for our own and our libraries' messages: JSON lines, or colour on a terminal.

Ids that are bound with `structlog.contextvars` appear on every line, whoever writes it.
"""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from everlearn.domain.text import printable

_OURS = ("everlearn", "everlearn_workers", "__main__")


def configure_logging(level: str = "info") -> None:
    context: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper("iso"),
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *context,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(foreign_pre_chain=context, processors=_rendering())
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level.upper())


def _rendering() -> list[Processor]:
    steps: list[Processor] = [structlog.stdlib.ProcessorFormatter.remove_processors_meta]
    if sys.stderr.isatty():
        # Plain tracebacks: the rich ones print local variables, and so keys and users' data.
        console = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        return [*steps, _quote_control_characters, console]
    as_json = structlog.processors.JSONRenderer(default=str)
    return [*steps, structlog.processors.format_exc_info, as_json]


def _quote_control_characters(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """Users' text must not be able to drive the operator's terminal."""
    return {
        name: printable(value) if isinstance(value, str) else value for name, value in event.items()
    }
