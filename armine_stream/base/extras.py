"""The optional packages, which the extras in pyproject.toml bring."""

from importlib.util import find_spec

from ..errors import UsageError


def require(module: str, extra: str, feature: str) -> None:
    """Raises, with the extra that brings it, unless a module that some feature needs is installed."""
    if not find_spec(module):
        raise UsageError(
            f'{feature} needs the `{extra}` extra: in a clone of armine-stream, run pip install ".[{extra}]"'
        )
