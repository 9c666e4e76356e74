"""Running tasks on threads, and sharing out the splits of a scan among them."""

import contextvars
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import Any, Protocol

from .activity import checkpoint


class Split(Protocol):
    """A stretch of input that can be read on its own, front to back."""

    @property
    def size(self) -> int:
        """About how many bytes reading it takes; 0 if that is unknown."""

    def pieces(self) -> Generator[Callable[[], Any]]:
        """The pieces, read in order. Calling one decodes it, which any thread may do at any time."""


class Feed:
    """The decoded pieces of some splits, each given to exactly one of the threads that iterate over the feed.

    A thread keeps to one split while any is unopened, and then helps with those still open. So one huge row group
    or one gzip file keeps several threads busy, and is still read front to back.
    """

    def __init__(self, splits: Sequence[Split], convert: Callable[[Any], Any]) -> None:
        self._splits, self._convert = splits, convert
        self._unopened = deque(splits)
        self._open: list[tuple[threading.Lock, Iterator[Callable[[], Any]]]] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Feed, (self._splits, self._convert)

    def __iter__(self) -> Iterator[Any]:
        while reader := self._next_reader():
            lock, pieces = reader
            while True:
                checkpoint()
                with lock:
                    piece = next(pieces, None)
                if piece is None:
                    break
                yield self._convert(piece())
            with self._lock:
                self._open = [other for other in self._open if other is not reader]

    def _next_reader(self) -> tuple[threading.Lock, Iterator[Callable[[], Any]]] | None:
        """The pieces of the split to work on next, with their lock; None once all are finished."""
        with self._lock:
            if self._unopened:
                self._open.append((threading.Lock(), self._unopened.popleft().pieces()))
            elif self._open:
                self._open.append(self._open.pop(0))
            return self._open[-1] if self._open else None


class Workers(Protocol):
    """Where tasks run."""

    count: int

    def feeds(self, splits: Sequence[Split], convert: Callable[[Any], Any]) -> list[Feed]:
        """One feed for each task of a scan. Together they give every piece once."""

    def run[T](self, function: Callable[..., T], arguments: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, T]]:
        """One result for each task, with the task's position, as they finish."""


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count, "armine")

    def feeds(self, splits: Sequence[Split], convert: Callable[[Any], Any]) -> list[Feed]:
        return [Feed(splits, convert)] * self.count

    def run[T](self, function: Callable[..., T], arguments: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, T]]:
        positions = {self._submit(function, *each): position for position, each in enumerate(arguments)}
        for future in as_completed(positions):
            yield positions[future], future.result()

    def map[T](self, function: Callable[[Any], T], inputs: Iterable[Any]) -> Iterator[T]:
        """Results in order, with no more under way than the threads can work on."""
        pending: deque[Future[T]] = deque()
        for each in inputs:
            pending.append(self._submit(function, each))
            if len(pending) > self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def narrow(self, count: int) -> None:
        """Goes on with only so many threads. None may be at work."""
        self.close()
        self.count, self._pool = count, ThreadPoolExecutor(count, "armine")

    def close(self, wait: bool = True) -> None:
        self._pool.shutdown(wait, cancel_futures=True)

    def _submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._pool.submit(contextvars.copy_context().run, function, *arguments)
