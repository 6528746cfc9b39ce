"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

DATA = Path(os.environ.get("SYNAPSE_TEST_DATA", "../shared/data"))
SYNAPSE = [sys.executable, "-m", "synapse"]
BASELINE = [sys.executable, str(Path(__file__).with_name("baseline.py"))]


def process_seconds(command: list[object], settings: Mapping[str, object] | None = None) -> float:
    """The wall time of a whole process, with `settings` added to its environment."""
    environment = os.environ | {name: str(value) for name, value in (settings or {}).items()}
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started
