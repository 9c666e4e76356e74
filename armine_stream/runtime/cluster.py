"""Running the same tasks on a Dask cluster."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from ..errors import ResourceError, UsageError
from ..version import VERSION
from .activity import Activity, record
from .tables import Folder
from .workers import Feed, Split

T = TypeVar("T")
_PATIENCE_SECONDS = 10


class Cluster:
    """A task writes files under fresh names and returns their descriptions, and only one return is ever taken.

    So a task that Dask retries or runs twice leaves stray files, which are swept up, but is counted once.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        threads = client.nthreads().values()
        self.count = sum(threads)
        self.threads_per_worker = max(threads)

    def feeds(self, splits: Sequence[Split], convert: Callable[[Any], Any]) -> list[Feed]:
        tasks = max(1, min(self.count, len(splits)))
        return [Feed(splits[task::tasks], convert) for task in range(tasks)]

    def run(self, function: Callable[..., T], arguments: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, T]]:
        import distributed

        futures = [
            self._client.submit(_Task(function, each), key=f"armine-{os.urandom(8).hex()}") for each in arguments
        ]
        positions = {future.key: position for position, future in enumerate(futures)}
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                result, totals = future.result()
                for name, amount in totals.items():
                    record(name, amount)
                yield positions[future.key], result
        except distributed.KilledWorker as error:
            raise ResourceError(
                f"a task killed several workers; keep --memory below their own limit ({error})"
            ) from None
        except distributed.client.FutureCancelledError as error:
            raise ResourceError(f"the cluster dropped a task; run the command again to resume ({error})") from None
        finally:
            self._client.cancel(futures)


class _Task:
    """Keeps the arguments out of Dask's sight: it would search and rebuild every tuple and list among them."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self) -> tuple[Any, Counter[str]]:
        with Activity().current() as activity:
            return self._function(*self._arguments), activity.totals


@contextmanager
def connect(scheduler: Any, folder: Folder) -> Iterator[Cluster]:
    """The cluster at an address or behind a client, once its workers are known to be fit for the job."""
    try:
        import distributed
    except ImportError:
        raise UsageError('--scheduler needs Dask: in a clone of armine-stream, run pip install ".[dask]"') from None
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
        _examine_workers(client, folder)
        yield Cluster(client)


def _examine_workers(client: Any, folder: Folder) -> None:
    def examine(path: str) -> tuple[str | None, bool]:  # nested, so that it is sent whole to workers without us
        import importlib
        import importlib.util

        installed = importlib.util.find_spec("armine_stream")
        version = installed and importlib.import_module("armine_stream.version").VERSION
        return version, os.path.exists(path) and os.access(os.path.dirname(path), os.W_OK)

    probe = Path(folder.locate(f"probe.p0.{os.urandom(8).hex()}.arrows"))
    probe.touch(0o600)
    try:
        reports = client.run(examine, str(probe))
    finally:
        probe.unlink()
    for worker, (version, sees_folder) in reports.items():
        if version != VERSION:
            found = f"version {version} of" if version else "no"
            raise ResourceError(f"worker {worker} has {found} armine-stream; install version {VERSION} there")
        if not sees_folder:
            raise ResourceError(
                f"worker {worker} cannot see or write to {folder.path}; give a --workdir that is mounted at the same"
                " path on every machine, and run the workers as this user"
            )
