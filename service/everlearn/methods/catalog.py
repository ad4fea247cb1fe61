"""Methods are found through the `everlearn.methods` entry points, named <kind>.<method>."""

from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from everlearn.domain.errors import BadInput
from everlearn.domain.recipe import KindName

DEFAULTS = {"classifier": "anchored", "vqa": "scot-calibrated"}


@cache
def _installed() -> EntryPoints:
    return entry_points(group="everlearn.methods")


def list_methods(kind: KindName) -> list[str]:
    """The default comes first."""
    prefix = f"{kind}."
    names = [name.removeprefix(prefix) for name in _installed().names if name.startswith(prefix)]
    return sorted(names, key=lambda name: (name != DEFAULTS[kind], name))


def check_method(kind: KindName, name: str) -> None:
    if name not in (known := list_methods(kind)):
        raise BadInput(
            f"There is no {kind} method {name!r}. Choose one of: {', '.join(known)}.",
            code="unknown_method",
        )


def load_method(kind: KindName, name: str) -> Any:
    check_method(kind, name)
    return _installed()[f"{kind}.{name}"].load()
