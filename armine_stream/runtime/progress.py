"""The bar that a long phase shows on standard error."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

lazy from tqdm import tqdm

_REDRAW_SECONDS = 0.2


@contextmanager
def bar(title: str, done: Callable[[], int], total: int | None, unit: str) -> Iterator[None]:
    """A context in which a thread keeps a bar up to date, so that its clock runs even while nothing gets done."""
    ended = threading.Event()
    units = {"unit": unit, "unit_divisor": 1024} if unit == "B" else {"unit": f" {unit}"}
    scaled = not total or total > 9999
    with tqdm(
        desc=title, total=total or None, unit_scale=scaled, leave=False, smoothing=0, **units, **_size()
    ) as shown:

        def redraw() -> None:
            while not ended.wait(_REDRAW_SECONDS):
                shown.n = min(done(), total) if total else done()
                shown.refresh()

        thread = threading.Thread(target=redraw, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


def _size() -> dict[str, int]:
    """A size for a terminal that gives none, as in some containers. tqdm would draw nothing on it."""
    with suppress(OSError):
        if not all(os.get_terminal_size(2)):
            return {"ncols": 80, "nrows": 24}
    return {}
