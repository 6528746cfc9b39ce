"""Embedded ingest beside baseline.py, each as a whole process, with CPU time and peak memory."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import BASELINE, SYNAPSE, scratch_home


def measure(name: str, command: list[object]) -> float:
    """Print what `command` takes, and return its wall time."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if status:
        sys.exit(f"{name} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name:<16}{wall:6.1f} s wall {cpu:6.1f} s CPU {peak:5.2f} GB peak", flush=True)
    return wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path, help="the official dump, or one from make_dump.py")
    dump = parser.parse_args().dump.resolve()
    with scratch_home() as home:
        ours = measure("synapse ingest", [*SYNAPSE, "ingest", dump])
        theirs = measure("baseline.py", [*BASELINE, "ingest", dump, home / "baseline.db"])
    print(f"{theirs / ours:.1f}x as fast")


if __name__ == "__main__":
    main()
