"""Exact frequent itemsets and association rules from files larger than memory."""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import ArmineError, InputError, ResourceError, TooManyResults, UsageError
from .version import VERSION as __version__

if TYPE_CHECKING:
    from .api import Profile, Result, compile, explain, inspect, mine, partners, recommend, recount, rules
    from .recommender import Recommender

__all__ = [
    "ArmineError",
    "InputError",
    "Profile",
    "Recommender",
    "ResourceError",
    "Result",
    "TooManyResults",
    "UsageError",
    "__version__",
    "compile",
    "explain",
    "inspect",
    "mine",
    "partners",
    "recommend",
    "recount",
    "rules",
]


def __getattr__(name: str) -> Any:
    """A public name. Arrow and Numba load on its first use, so that `--help` needs neither."""
    if name in __all__:
        return getattr(importlib.import_module(".recommender" if name == "Recommender" else ".api", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
