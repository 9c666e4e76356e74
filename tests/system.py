"""What the tests of whole runs share: real processes, a loopback cluster and the files of a work folder."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from armine_stream.cli import main

COMMAND = [sys.executable, "-m", "armine_stream"]
PATIENCE = 120  # seconds; a process may have to compile first, on a busy machine


def command(*words, status=0, **settings):
    done = subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=PATIENCE, **settings)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def forked(*words, status=0):
    """As `command`, in a fraction of the time: the process is a fork of one that has the library and kernels loaded."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.preloaded"])
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = context.Process(target=_become_command, args=([*map(str, words)], outputs), daemon=True)
        process.start()
        process.join(PATIENCE)
        done = subprocess.CompletedProcess(words, process.exitcode, *(each.read_text() for each in outputs))
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def _become_command(words, outputs):
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv[1:] = words
    main()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def write_flat(path, baskets):
    """Returns the baskets as they will be read: with text for items."""
    texts = [list(map(str, basket)) for basket in baskets if basket]
    Path(path).write_text("".join(" ".join(basket) + "\n" for basket in texts))
    return texts


def table_files(workdir, table="*"):
    """The files of a table in a `--workdir`, finished or not."""
    return sorted(Path(workdir, "armine-tables").glob(f"{table}.p*.arrows*"))


def stray_files(workdir):
    """Those that belong to no finished step."""
    manifest = Path(workdir, "armine-tables", "manifest.jsonl").read_text()
    return [path for path in table_files(workdir) if f'"{path.name}"' not in manifest]


@contextlib.contextmanager
def loopback_cluster():
    """A client of two one-thread worker processes. Dask's default addresses would reach beyond loopback."""
    from distributed import Client, LocalCluster

    addresses = {"host": "127.0.0.1", "processes": True, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
