"""The `armine-stream` command, a thin skin on the library. Nothing heavy is imported until a command runs."""

from .process import main

__all__ = ["main"]
