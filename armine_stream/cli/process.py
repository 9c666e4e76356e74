"""The command's own process: signals, and the one place where failures become exit codes."""

import contextlib
import os
import signal
import sys
import threading
import time
from typing import Any, NoReturn

import click

from ..errors import ArmineError, UsageError
from .commands import commands
from .summary import say
lazy from ..storage.urls import redact


class _Interrupts:
    """Turns the first signal into a KeyboardInterrupt, and keeps its echoes from cutting the clean-up short."""

    def __init__(self) -> None:
        self.number = 0
        self._raised_at: float | None = None
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
                signal.signal(getattr(signal, name), self._receive)
        sys.unraisablehook = self._swallowed

    def _receive(self, number: int, frame: object) -> None:
        self.number = number
        if self._raised_at is None or time.monotonic() - self._raised_at > 1:
            self._raised_at = time.monotonic()
            raise KeyboardInterrupt

    def _swallowed(self, unraisable: Any) -> None:
        """An exception cannot leave a destructor or a callback from the compiler, so send the signal again."""
        if unraisable.exc_type is KeyboardInterrupt:
            self._raised_at = None
            threading.Timer(0.02, os.kill, (os.getpid(), self.number)).start()
        elif not self.number:
            sys.__unraisablehook__(unraisable)


def main() -> NoReturn:
    """Runs the command that `sys.argv` names, and ends the process with its status."""
    interrupts = _Interrupts()
    status = 0
    try:
        with commands.make_context("armine-stream", sys.argv[1:]) as context:
            commands.invoke(context)
        sys.stdout.flush()
    except BaseException as error:
        # A library may have wrapped the interrupt in an error of its own.
        status = 128 + interrupts.number if interrupts.number else _report(error)
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    # Everything is written and removed by now. Tearing the interpreter down would take a fifth of a small run, and
    # would wait for threads that an interrupt left compiling or blocked on a pipe.
    os._exit(status)


def _report(error: BaseException) -> int:
    """The exit status for an error, which it prints. Our own bugs are raised again."""
    if isinstance(error, click.exceptions.Exit):
        return error.exit_code
    if isinstance(error, BrokenPipeError):
        return 0
    if isinstance(error, click.ClickException):
        error.show()
        return error.exit_code
    if isinstance(error, ArmineError):
        message = str(error)
    elif isinstance(error, OSError):
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        message = redact(" ".join(cause.split()))
    elif isinstance(error, MemoryError):
        message = "the machine ran out of memory; give a --memory cap that it can meet"
    else:
        raise error
    say(*f"Error: {message}".split("\n"))
    return 2 if isinstance(error, UsageError) else 1
