"""What the parts of the table share: its rows, their timing, and inputs that are made once."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.harness import BASELINE, DATA, ROOT, SYNAPSE, keyword_lists, process_seconds

RELEASE, RELEASE_COMMIT = "Version 0.1.0", "ab8ddfc"
PAPER = "The paper's code"
WORDNET = Path("/usr/share/wordnet")

Work = Callable[[], object]


class Row(NamedTuple):
    work: str
    ours: float  # seconds
    baseline: str
    theirs: float

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        times = format(ratio, ".0f" if ratio >= 20 else ".1f" if ratio >= 1 else ".2g")
        cells = self.work, _time(self.ours), self.baseline, _time(self.theirs), times
        return f"| {' | '.join(cells)} |"


Rows = Iterator[Row]


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def seconds(work: Work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def race(work: str, ours: Work, baseline: str, theirs: Work, rounds: int = 3) -> Row:
    """The medians of two sides that take turns."""
    own, other = zip(*((seconds(ours), seconds(theirs)) for _ in range(rounds)), strict=True)
    return Row(work, median(own), baseline, median(other))


def command(*arguments: object, **environment: object) -> Work:
    return partial(process_seconds, [*SYNAPSE, *arguments], environment)


def script(text: str, *arguments: object, **environment: object) -> Work:
    return partial(process_seconds, [sys.executable, "-c", text, *arguments], environment)


def write_lines(name: str, rows: Sequence[object]) -> Path:
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return Path(name)


@dataclass
class Bench:
    folder: Path
    seed: int

    def lists(self, count: int) -> list[list[str]]:
        """Keyword lists that no earlier call gave."""
        self.seed += 1
        return keyword_lists(count, self.seed)

    @cached_property
    def dump(self) -> Path:
        """A stand-in for ConceptNet 5.7."""
        maker = "-m", "benchmarks.make_dump", DATA / "conceptnet/english_subset.tsv.gz"
        return self._made("dump.csv.gz", [sys.executable, *maker])

    @cached_property
    def database(self) -> Path:
        """The stand-in, as the paper's code stores it."""
        return self._made("baseline.db", [*BASELINE, "ingest", self.dump])

    @cached_property
    def simulated(self) -> Path:
        return self._made("simulated", [sys.executable, "-m", "benchmarks.simulate_trials"])

    @cached_property
    def released(self) -> dict[str, object]:
        """The environment in which Python runs the release, with stores of its own."""
        if not (code := self.folder / "release").exists():
            code.mkdir(parents=True)
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE_COMMIT])
            subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
            (code / "cypher").rename(code / "synapse_cypher")
        path = os.pathsep.join(str(code / part) for part in ("", "graph", "ingest"))
        return {"PYTHONPATH": path, "SYNAPSE_HOME": "release-home"}

    def _made(self, name: str, maker: list[object]) -> Path:
        if not (path := self.folder / name).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            process_seconds([*maker, draft := path.with_name(f"draft-{name}")])
            draft.rename(path)
        return path
