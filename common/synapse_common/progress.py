"""The one progress bar."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")


def progress(description: str, items: Iterable[Any] | None = None, **options: Any) -> "tqdm[Any]":
    """A bar on standard error that appears once work takes a while, and is sparing in logs."""
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 5
    bar: Any = tqdm(items, description, **{"delay": 1, "mininterval": interval, **options})
    return bar  # type: ignore[no-any-return]


def in_steps(description: str, items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """`items` in runs of `size`, with a bar if there is more than one run."""
    if len(items) <= size:
        yield items
        return
    with progress(description, total=len(items)) as bar:
        for start in range(0, len(items), size):
            step = items[start : start + size]
            yield step
            bar.update(len(step))
