"""What each public function does with its checked options: open the input, run one job and give the result.

Each is a context, in which the result's rows may still be in the job's folder. The command writes them from there, and
the library moves them out. `given` holds the options by name.
"""

from .applying import recommend, recount
from .looking import compile_kernels, explain, inspect
from .mining import mine, partners, rules

__all__ = ["compile_kernels", "explain", "inspect", "mine", "partners", "recommend", "recount", "rules"]
