"""Time a whole process and find its true peak memory, inside limits that keep the machine alive. Linux only."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Literal

import click
import psutil

CHECKOUT = Path(__file__).resolve().parent.parent
POLL_SECONDS = 0.1
MEMORY_SHARE = 0.7  # Of what is free at the start; the rest covers growth between two polls.
OUT_OF_MEMORY_SIGNS = ("MemoryError", "memory allocation of", "std::bad_alloc")

Status = Literal["ok", "timeout", "out of memory", "refused", "failed"]


@dataclass(frozen=True)
class Measurement:
    status: Status
    seconds: float
    peak_bytes: int
    errors: str = ""


def measure(
    command: Sequence[str | Path],
    timeout: float | None = None,
    memory_limit: int | None = None,
    stop_file: Path | None = None,
    stdin: IO[bytes] | None = None,
) -> Measurement:
    """Run a command from the top of the checkout, discarding its standard output.

    A command may end the measurement early, and then work on uncharged, by writing its `time.monotonic()` and
    its peak bytes to `stop_file` as a JSON pair.

    A child's `ru_maxrss` starts at its parent's peak, so a small, fresh process does the starting and watching.
    """
    options = {"--timeout": timeout, "--memory-limit": memory_limit, "--stop-file": stop_file}
    flags = [f"{flag}={value}" for flag, value in options.items() if value is not None]
    watcher = [sys.executable, "-m", "tools.measure", *flags, "--", *command]
    done = subprocess.run(watcher, cwd=CHECKOUT, stdin=stdin, stdout=subprocess.PIPE, check=True)
    return Measurement(**json.loads(done.stdout))


def resident_bytes(root: psutil.Process) -> int:
    """Sum over the whole family, since Spark's memory is in a child."""
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def exit_of(pid: int) -> threading.Event:
    """An event that is set when a child ends. The child is not reaped, so that its usage can still be asked for."""

    def wait() -> None:
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        exited.set()

    exited = threading.Event()
    threading.Thread(target=wait, daemon=True).start()
    return exited


def watch(command: Sequence[str], timeout: float | None, memory_limit: int, stop_file: Path | None) -> Measurement:
    def clock_stopped() -> bool:
        return stop_file is not None and stop_file.exists()

    status: Status = "ok"
    family_peak = 0
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.monotonic()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, start_new_session=True)
        try:
            # Should memory run out between two polls, the kernel ends this child before anything else.
            with suppress(OSError):
                Path(f"/proc/{child.pid}/oom_score_adj").write_text("1000")
            process, exited = psutil.Process(child.pid), exit_of(child.pid)
            while status == "ok" and not exited.wait(POLL_SECONDS):
                resident = resident_bytes(process)
                if not clock_stopped():
                    family_peak = max(family_peak, resident)
                    if timeout is not None and time.monotonic() - start > timeout:
                        status = "timeout"
                if resident > memory_limit:
                    status = "out of memory"
            end = time.monotonic()
        finally:
            os.killpg(child.pid, signal.SIGKILL)
            _, wait_status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(wait_status)
        log.seek(0)
        errors = log.read()

    peak = usage.ru_maxrss * 1024
    if status == "ok" and child.returncode:
        exhausted = child.returncode == -signal.SIGKILL or any(sign in errors for sign in OUT_OF_MEMORY_SIGNS)
        status = "out of memory" if exhausted else "failed"
        errors += f"\nexit status {child.returncode}"
    if status == "ok" and stop_file and clock_stopped():
        end, peak = json.loads(stop_file.read_text())
    return Measurement(status, end - start, max(peak, family_peak), "" if status == "ok" else errors[-2000:].strip())


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
@click.option("--timeout", type=float, help="Seconds.")
@click.option("--memory-limit", type=int, help="Resident bytes. Default: most of what is free.")
@click.option("--stop-file", type=click.Path(path_type=Path), help="Where COMMAND may say that its result is ready.")
def main(command: tuple[str, ...], timeout: float | None, memory_limit: int | None, stop_file: Path | None) -> None:
    """Run COMMAND and print its status, seconds and peak resident bytes as JSON."""
    # The command has a session of its own, so it would outlive a watcher that died without cleaning up.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    memory_limit = memory_limit or int(psutil.virtual_memory().available * MEMORY_SHARE)
    click.echo(json.dumps(asdict(watch(command, timeout, memory_limit, stop_file))))


if __name__ == "__main__":
    main()
