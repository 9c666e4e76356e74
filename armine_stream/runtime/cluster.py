"""Running the same tasks on a Dask cluster."""

import os
import pickle
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

lazy import cloudpickle
lazy import distributed

from ..base.extras import require
from ..errors import ResourceError, UsageError
from ..version import VERSION
from .activity import Activity, record
from .budget import Process
from .tables import Folder
from .workers import Feed, Split

_PATIENCE_SECONDS = 10
_WATCH_SECONDS = 0.25
_MARKER = re.compile(r"running\.[0-9a-f]{16}")


class Cluster:
    """A task writes files under fresh names and returns their descriptions, and only one return is ever taken.

    So a task that Dask retries or runs twice leaves stray files, which are swept up, but is counted once.
    """

    def __init__(self, client: Any, marker: Path) -> None:
        self._client, self._marker = client, marker
        self.process = Process(*map(all, zip(*client.run(Process.here).values(), strict=True)))  # the neediest
        threads = client.nthreads().values()
        self.count = sum(threads)
        self.threads_per_worker = max(threads)

    def feeds(self, splits: Sequence[Split], convert: Callable[[Any], Any]) -> list[Feed]:
        tasks = max(1, min(self.count, len(splits)))
        return [Feed(splits[task::tasks], convert) for task in range(tasks)]

    def run[T](self, function: Callable[..., T], arguments: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, T]]:
        # Dask's scheduler unpickles every task, which for ours would load tables and compile kernels there. So it
        # gets bytes and a nested function, which is sent whole, and needs neither this package nor the folder.
        def perform(sealed: bytes) -> Any:
            return pickle.loads(sealed)()

        positions = {}
        try:
            for position, each in enumerate(arguments):
                sealed = _seal(partial(_perform, self._marker, function, each))
                positions[self._client.submit(perform, sealed, key=f"armine-{os.urandom(8).hex()}")] = position
            for future in distributed.as_completed(list(positions), loop=self._client.loop):
                (result, totals), position = future.result(), positions.pop(future)
                future.release()  # or Dask would run the task again if the worker that holds its result died
                for name, amount in totals.items():
                    record(name, amount)
                yield position, result
        except distributed.KilledWorker as error:
            raise ResourceError(
                f"a task killed several workers; keep --memory below their own limit ({error})"
            ) from None
        except (distributed.CancelledError, distributed.comm.CommClosedError) as error:
            raise ResourceError(f"the cluster dropped a task; run the command again to resume ({error})") from None
        finally:
            for future in positions:
                future.release()


def _seal(task: Callable[[], Any]) -> bytes:
    """A task as bytes, which the scheduler passes on without loading them."""
    try:
        return cloudpickle.dumps(task)
    except (TypeError, pickle.PicklingError) as error:
        raise UsageError(
            f"the workers cannot be sent this input or file system; give paths or URLs, or drop --scheduler ({error})"
        ) from None


def _perform[T](marker: Path, function: Callable[..., T], arguments: tuple[Any, ...]) -> tuple[T, Counter[str]]:
    """A task's result and its totals, on a worker.

    Dask cannot stop a task that has begun, so the task stops itself once the job's marker goes.
    """
    activity, finished = Activity(), threading.Event()

    def watch() -> None:
        while not finished.wait(_WATCH_SECONDS):
            activity.stopped = not marker.exists()

    threading.Thread(target=watch, daemon=True).start()
    try:
        with activity.current():
            return function(*arguments), activity.totals
    finally:
        finished.set()


@contextmanager
def connect(scheduler: Any, folder: Folder) -> Iterator[Cluster]:
    """The cluster at an address or behind a client, once its workers are known to be fit for the job."""
    require("distributed", "dask", "--scheduler")
    with ExitStack() as stack:
        client = scheduler
        try:
            if isinstance(scheduler, str):
                client = stack.enter_context(
                    distributed.Client(scheduler, timeout=_PATIENCE_SECONDS, set_as_default=False)
                )
        except (OSError, ValueError) as error:
            raise ResourceError(f"cannot reach a Dask scheduler at {scheduler}; check the address ({error})") from None
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            raise ResourceError("the Dask scheduler has no workers; start some with `dask worker ADDRESS`") from None
        marker = stack.enter_context(_running(folder))
        _examine_workers(client, marker)
        yield Cluster(client, marker)


@contextmanager
def _running(folder: Folder) -> Iterator[Path]:
    """A file that exists while this job does. Removing that of a killed job stops the tasks that it left."""
    for name in filter(_MARKER.fullmatch, os.listdir(folder.path)):
        os.unlink(folder.locate(name))
    marker = Path(folder.locate(f"running.{os.urandom(8).hex()}"))
    marker.touch(0o600)
    try:
        yield marker
    finally:
        marker.unlink(missing_ok=True)


def _examine_workers(client: Any, marker: Path) -> None:
    """Raises unless every worker has this version and sees the work folder."""

    def examine(path: str) -> tuple[str | None, bool]:  # nested, so that it is sent whole to workers without us
        import importlib
        import importlib.util

        installed = importlib.util.find_spec("armine_stream")
        version = importlib.import_module("armine_stream.version").VERSION if installed else None
        return version, os.path.exists(path) and os.access(os.path.dirname(path), os.W_OK)

    for worker, (version, sees_folder) in client.run(examine, str(marker)).items():
        if version != VERSION:
            found = f"version {version} of" if version else "no"
            raise ResourceError(f"worker {worker} has {found} armine-stream; install version {VERSION} there")
        if not sees_folder:
            raise ResourceError(
                f"worker {worker} cannot see or write to {marker.parent}; give a --workdir that is mounted at the same"
                " path on every machine, and run the workers as this user"
            )
