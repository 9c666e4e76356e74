"""Exact frequent itemsets and association rules from files larger than memory.

Arrow and Numba load when a function is first used, so that `--help` needs neither.
"""

from .errors import ArmineError, InputError, ResourceError, TooManyResults, UsageError
from .version import VERSION as __version__
lazy from .api import Profile, Result, compile, explain, inspect, mine, partners, recommend, recount, rules
lazy from .recommender import Recommender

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
