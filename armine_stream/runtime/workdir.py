"""A job's folder: private and temporary, or the user's own with a manifest of the steps that a rerun may skip."""

import contextlib
import hashlib
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

lazy import filelock

from ..errors import ResourceError
from ..version import VERSION
from .disk import Room, locked
from .tables import FILE_NAME, Folder, Part, Parts, open_private

_SUBFOLDER = "armine-tables"
_TEMPORARY = "armine-run-"
_MANIFEST = "manifest.jsonl"


@dataclass
class Outcome:
    """What a task or a step leaves behind: tables by name, and numbers that add up over tasks."""

    tables: dict[str, list[Part]] = field(default_factory=dict)
    totals: dict[str, int] = field(default_factory=dict)

    @classmethod
    def sum(cls, outcomes: list[Outcome]) -> Outcome:
        """One outcome with all their tables, and the sums of their totals."""
        whole = cls()
        for outcome in outcomes:
            for name, parts in outcome.tables.items():
                whole.tables.setdefault(name, []).extend(parts)
            for name, amount in outcome.totals.items():
                whole.totals[name] = whole.totals.get(name, 0) + int(amount)
        return whole

    def __getitem__(self, table: str) -> list[Part]:
        return self.tables.get(table, [])


class Workdir:
    """A folder that remembers nothing."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def adopt(self, identity: object | None) -> None:
        """Say which job this is. With None it is not to be resumed, and leaves an earlier job's tables alone."""

    def recall(self, step: str) -> Outcome | None:
        return None

    def remember(self, step: str, outcome: Outcome) -> None:
        pass

    def forget_from(self, step: str) -> None:
        """A step that is done again may cut its tables otherwise, so the steps that built on it no longer count."""

    def discard(self, parts: Parts) -> None:
        """Free the space of tables that only a resumed run would read again."""
        self.folder.remove(parts)

    def step(self, name: str, work: Callable[[], Outcome]) -> Outcome:
        """The outcome of some work, or the one that an earlier run recorded under this name."""
        outcome = self.recall(name)
        if outcome is None:
            self.forget_from(name)
            outcome = work()
            self.remember(name, outcome)
        return outcome


class _KeptWorkdir(Workdir):
    """The manifest is a log with one checksummed line per finished step, so a kill can tear only its last line.

    Each checksum covers the one before, and the first the job's identity. So another job's lines are as unreadable
    as torn ones, and no step outlives the loss of an earlier one.
    """

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._manifest = Path(folder.locate(_MANIFEST))
        self._identity = self._checksum = ""
        self._steps: dict[str, Outcome] | None = None  # None while the job is not one to resume
        self._found = set(os.listdir(folder.path))

    def adopt(self, identity: object | None) -> None:
        if identity is None:
            return
        self._identity = self._checksum = repr((VERSION, identity))
        steps = {}
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            for line in self._manifest.read_bytes().splitlines(keepends=True):
                entry = json.loads(line)
                tables = {name: [Part(*part) for part in parts] for name, parts in entry["tables"].items()}
                outcome = Outcome(tables, entry["totals"])
                if self._next_line(entry["step"], outcome) != line:
                    break
                steps[entry["step"]] = outcome
        self._start_from(steps)
        self.sweep()

    def recall(self, step: str) -> Outcome | None:
        outcome = (self._steps or {}).get(step)
        if outcome and all(self.folder.intact(part) for parts in outcome.tables.values() for part in parts):
            return outcome
        return None

    def remember(self, step: str, outcome: Outcome) -> None:
        if self._steps is not None:
            self._steps[step] = outcome
            with open(self._manifest, "ab") as file:
                file.write(self._next_line(step, outcome))

    def forget_from(self, step: str) -> None:
        if self._steps and step in self._steps:
            self._start_from(dict(itertools.takewhile(lambda entry: entry[0] != step, self._steps.items())))

    def discard(self, parts: Parts) -> None:
        if self._steps is None:
            super().discard(parts)

    def sweep(self) -> None:
        """Delete the files that have our kind of name and belong to no finished step, of this job or the earlier."""
        kept = self._found
        if self._steps is not None:
            kept = {part.name for step in self._steps.values() for parts in step.tables.values() for part in parts}
        for name in os.listdir(self.folder.path):
            if FILE_NAME.fullmatch(name) and name not in kept:
                Path(self.folder.locate(name)).unlink(missing_ok=True)

    def _start_from(self, steps: dict[str, Outcome]) -> None:
        self._steps, self._checksum = steps, self._identity
        with open(f"{self._manifest}.part", "wb", opener=open_private) as file:
            file.writelines(self._next_line(step, outcome) for step, outcome in steps.items())
        os.replace(file.name, self._manifest)

    def _next_line(self, step: str, outcome: Outcome) -> bytes:
        entry: dict[str, Any] = {"step": step, "tables": outcome.tables, "totals": outcome.totals}
        entry["checksum"] = self._checksum = hashlib.sha256(json.dumps([self._checksum, entry]).encode()).hexdigest()
        return json.dumps(entry).encode() + b"\n"


@contextlib.contextmanager
def kept_workdir(path: str) -> Iterator[Workdir]:
    """The work folder at a path, locked while the context lasts."""
    folder = Path(path, _SUBFOLDER).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / "lock", timeout=0, mode=0o600))
        except filelock.Timeout:
            raise ResourceError(f"another run is using {path}; wait for it, or give another --workdir") from None
        workdir = _KeptWorkdir(Folder(str(folder), True, Room.at(str(folder)).spared))
        stack.callback(workdir.sweep)
        yield workdir


@contextlib.contextmanager
def temporary_workdir() -> Iterator[Workdir]:
    """The folder is locked while it is in use, so that a later run can tell and remove what a killed one left."""
    root = temporary_root()
    for left in Path(root).glob(_TEMPORARY + "*"):
        with contextlib.suppress(OSError), locked(left) as abandoned:
            # A new folder is unlocked for a moment, but is empty then.
            names = os.listdir(left)
            if abandoned and names and all(map(FILE_NAME.match, names)):
                shutil.rmtree(left)
    path = tempfile.mkdtemp(prefix=_TEMPORARY, dir=root)
    try:
        with locked(path, wait=True):
            yield Workdir(Folder(path, False, Room.at(path).spared))
    finally:
        # Moved first, so that a thread that has not yet seen an interrupt cannot add a file behind our back.
        with contextlib.suppress(OSError):
            os.rename(path, path + "-done")
            path += "-done"
        shutil.rmtree(path, ignore_errors=True)


def temporary_root() -> str:
    """The usual temporary folder, unless it is in RAM, where spilling would defeat the cap."""
    choices = [tempfile.gettempdir(), "/var/tmp", os.path.expanduser("~/.cache"), "."]
    return next((path for path in choices if os.access(path, os.W_OK | os.X_OK) and not _in_ram(path)), choices[0])


def _in_ram(path: str) -> bool:
    """Whether a path lies on a file system that is held in memory."""
    try:
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines()]
    except OSError:
        return False
    kinds = {mount[1]: mount[2] for mount in mounts}
    real = Path(path).resolve()
    return next((kinds[str(up)] for up in (real, *real.parents) if str(up) in kinds), "") in ("tmpfs", "ramfs")
