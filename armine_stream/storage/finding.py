"""From the paths, globs, folders and URLs that a user gives to the files that they name."""

import fnmatch
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType

from ..errors import InputError, UsageError
from .files import File, Pipe
from .urls import is_local, locate, reading_errors, redact

_WILDCARD = re.compile(r"[*?[]")
_HIDDEN = re.compile(r"\.|_[^=]*$|~\$")


class _Entry(NamedTuple):
    """Something in a folder. A link is what it leads to."""

    path: str
    name: str
    type: FileType
    size: int = 0
    modified: int | None = None


def paths_in(inputs: Any) -> list[str]:
    """The paths that the user gave, or none if the input is a Python object."""
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    return list(map(os.fsdecode, given)) if all(isinstance(each, str | os.PathLike) for each in given) else []


def describe(inputs: Any) -> str:
    """A short name for the inputs, without secrets."""
    names = ["standard input" if path == "-" else redact(path) for path in paths_in(inputs)]
    if len(names) > 3:
        return f"{names[0]} and {len(names) - 1} more"
    return ", ".join(names) or f"the {type(inputs).__name__}"


def input_paths(inputs: Any, filesystem: Any = None) -> list[str]:
    """The files that the inputs name, each as `locate` gives its path."""
    paths = [path for path in paths_in(inputs) if not _is_pipe(path, filesystem)]
    return [file.path for path in paths for file in files_at(path, filesystem)]


def find_files(paths: list[str], filesystem: Any) -> list[File]:
    """The files and pipes to read for baskets, in order. Raises where reading them all would be a mistake."""
    if paths.count("-") > 1:
        raise UsageError("standard input can be read only once; give - once")
    files: list[File] = []
    searched: set[str] = set()
    for path in paths:
        if _is_pipe(path, filesystem):
            with reading_errors(path):
                stream = sys.stdin.buffer if path == "-" else open(path, "rb")  # noqa: SIM115 (read by a later scan)
            files.append(File(describe(path), path=path, pipe=Pipe(stream)))
        else:
            found = files_at(path, filesystem)
            _refuse_managed_tables(found, searched)
            _refuse_several_kinds(found, redact(path))
            files += found
    return _without_second_names(files)


def _is_pipe(path: str, filesystem: Any) -> bool:
    if path == "-":
        return True
    mode = os.stat(path).st_mode if filesystem is None and os.path.exists(path) else 0
    return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)


def files_at(given: str, filesystem: Any) -> list[File]:
    """The file with this name, or those below this folder, or those that match this glob."""
    if not given:
        raise UsageError("an input path is empty; give a file, a folder or a glob")
    name = redact(given)
    filesystem, path = locate(given, filesystem)
    with reading_errors(name):
        entry = _entry_at(filesystem, path)
        if entry.type == FileType.File:
            return [File(name, filesystem, path, entry.size, entry.modified)]
        root, pattern = path.rstrip("/") or "/", list[str]()
        if entry.type != FileType.Directory:
            if not _WILDCARD.search(name):
                raise InputError(f"{name} does not exist; check the path")
            while _WILDCARD.search(name):
                (root, last), name = os.path.split(root), os.path.dirname(name.rstrip("/"))
                pattern.insert(0, last.replace("[^", "[!"))  # shells take either, and `fnmatch` only the second
        found = {"/".join(names): entry for names, entry in _matches(filesystem, root, pattern, ())}
    if not found:
        raise InputError(f"no file is found at {redact(given)}; check the path (names starting . or _ are left out)")
    return [
        File(os.path.join(name, redact(inside)), filesystem, each.path, each.size, each.modified, _partitions(inside))
        for inside, each in sorted(found.items())
    ]


def _matches(
    filesystem: FileSystem, folder: str, pattern: list[str], names: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], _Entry]]:
    """The files below a folder that match the parts of a glob, each after the names that lead to it.

    A folder that matches gives all its files.
    """
    head, rest = (pattern[0], pattern[1:]) if pattern else ("*", [])
    if head == "**":
        yield from _matches(filesystem, folder, rest, names)
        head, rest = "*", pattern
    for entry in _entries_in(filesystem, folder):
        hidden = _HIDDEN.match(entry.name) and not head.startswith((".", "_"))
        if hidden or not fnmatch.fnmatchcase(entry.name, head):
            continue
        if entry.type == FileType.Directory:
            yield from _matches(filesystem, entry.path, rest, (*names, entry.name))
        elif entry.type == FileType.NotFound and not rest:
            raise InputError(f"{redact(entry.path)} is a link to nothing, so baskets may be missing; mend or remove it")
        elif entry.type == FileType.File and not rest:
            yield (*names, entry.name), entry


def _entries_in(filesystem: FileSystem, folder: str) -> list[_Entry]:
    """What a folder holds, if it exists, but for links that lead back to it."""
    if not is_local(filesystem):
        return list(map(_entry_of, filesystem.get_file_info(FileSelector(folder, allow_not_found=True))))
    if not os.path.isdir(folder):
        return []
    within = os.path.realpath(folder) + os.sep
    with os.scandir(folder) as listed:
        return [
            _entry_at(filesystem, each.path)
            for each in listed
            if not (each.is_symlink() and within.startswith(os.path.realpath(each.path) + os.sep))
        ]


def _entry_at(filesystem: FileSystem, path: str) -> _Entry:
    """What lies at a path, if anything."""
    if not is_local(filesystem):
        return _entry_of(filesystem.get_file_info(path))
    try:
        facts = os.stat(path)
    except PermissionError:
        raise
    except OSError:  # on Windows, a name with a wildcard is invalid and not merely missing
        return _Entry(path, os.path.basename(path), FileType.NotFound)
    kinds = {stat.S_IFREG: FileType.File, stat.S_IFDIR: FileType.Directory}
    kind = kinds.get(stat.S_IFMT(facts.st_mode), FileType.Unknown)
    return _Entry(path, os.path.basename(path), kind, facts.st_size, facts.st_mtime_ns)


def _entry_of(info: FileInfo) -> _Entry:
    return _Entry(info.path, info.base_name, info.type, info.size, info.mtime_ns)


def _partitions(path: str) -> dict[str, str]:
    """The columns that folders named column=value give."""
    pairs = [redact(folder).split("=", 1) for folder in path.split("/")[:-1] if "=" in folder]
    return {unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs}


def _without_second_names(files: list[File]) -> list[File]:
    """The files, but for links to one that is among them under its own name."""
    local = [os.path.abspath(file.path) for file in files if is_local(file.filesystem)]
    if len(local) < 2 or len({os.path.splitdrive(path)[0] for path in local}) > 1:
        return files
    top = os.path.commonpath(local)  # links above this are the same for all
    real_top = os.path.realpath(top).rstrip(os.sep)
    named = {path: real_top + path.removeprefix(top.rstrip(os.sep)) for path in local}
    own_names = set(named.values())
    seconds = {path for path, name in named.items() if (real := os.path.realpath(path)) != name and real in own_names}
    return [file for file in files if os.path.abspath(file.path) not in seconds]


def _refuse_several_kinds(files: list[File], name: str) -> None:
    """Raises if a folder holds files with different endings, such as a README beside the data."""
    largest_first = sorted(files, key=lambda file: -file.size)
    kinds = {file.suffix: file.name for file in largest_first if file.size and not file.suffix[1:].isdigit()}
    if len(kinds) > 1 and not _WILDCARD.search(name):
        first, second, *_ = kinds.values()
        raise InputError(
            f"{name} holds files of several kinds, such as {first} and {second}; choose with a glob such as"
            f" '{os.path.join(name, '**', '*' + PurePosixPath(first).suffix)}'"
        )


def _refuse_managed_tables(files: list[File], searched: set[str]) -> None:
    """Raises if a Parquet file lies at any depth in a table whose log alone says which rows are live."""
    for file in files:
        if file.suffix != ".parquet":
            continue
        path = os.path.realpath(file.path) if is_local(file.filesystem) else file.path
        # The top of an object store is a list of buckets, and no table.
        while (folder := os.path.dirname(path)) not in searched and folder not in (path, ""):
            searched.add(folder)
            if kind := table_kind(file.filesystem, folder):
                raise InputError(
                    f"{file.name} is part of the {kind} table {redact(folder)}, whose files include deleted"
                    " rows; "
                    + (
                        "export the table to Parquet"
                        if kind == "Hudi"
                        else "name that folder alone, by its path or URL"
                    )
                )
            path = folder


def table_kind(filesystem: FileSystem, folder: str) -> str | None:
    """The format of the table whose root this folder is, if any."""
    prefix = folder.rstrip("/") + "/"
    with suppress(OSError, pa.ArrowException):  # a folder above the input need not be ours to read
        if _entry_at(filesystem, folder).type == FileType.File:
            return None
        for name, kind in (("_delta_log", "Delta"), (".hoodie", "Hudi")):
            if _entry_at(filesystem, prefix + name).type == FileType.Directory:
                return kind
        if any(".metadata.json" in entry.name for entry in _entries_in(filesystem, prefix + "metadata")):
            return "Iceberg"
    return None
