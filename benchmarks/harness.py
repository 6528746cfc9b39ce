"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

DATA = Path(os.environ.get("SYNAPSE_TEST_DATA", "../shared/data")).resolve()
SYNAPSE = [sys.executable, "-m", "synapse"]
BASELINE = [sys.executable, str(Path(__file__).with_name("baseline.py"))]


def process_seconds(command: list[object], settings: Mapping[str, object] | None = None) -> float:
    """The wall time of a whole process, with `settings` added to its environment."""
    environment = os.environ | {name: str(value) for name, value in (settings or {}).items()}
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def costs(works: Sequence[Callable[[], object]], repeats: int) -> dict[str, list[float]]:
    """The least wall and CPU seconds of each, children included. They take turns, to share load."""
    clocks = {"wall": time.perf_counter, "CPU": lambda: sum(os.times()[:4])}
    least = {name: [float("inf")] * len(works) for name in clocks}
    for _ in range(repeats):
        for at, work in enumerate(works):
            started = {name: clock() for name, clock in clocks.items()}
            work()
            for name, clock in clocks.items():
                least[name][at] = min(least[name][at], clock() - started[name])
    return least


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Empty stores, out of reach of the user's settings and `.env`, for the rest of the process."""
    for name in [name for name in os.environ if name.startswith("SYNAPSE_")]:
        del os.environ[name]
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["SYNAPSE_HOME"] = folder
        yield Path(folder)
