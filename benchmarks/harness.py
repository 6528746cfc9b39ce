"""What the benchmarks share."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from synapse.keywords.text import content_words

ROOT = Path(__file__).resolve().parents[1]
VOCABULARY = 1_210  # the size of the paper's
DATA = Path(os.environ.get("SYNAPSE_TEST_DATA", "../shared/data")).resolve()
SYNAPSE = [sys.executable, "-m", "synapse"]
BASELINE = [sys.executable, str(Path(__file__).with_name("baseline.py"))]


def process_seconds(command: list[object], settings: Mapping[str, object] | None = None) -> float:
    """The wall time of a whole process, with `settings` added to its environment."""
    environment = os.environ | {name: str(value) for name, value in (settings or {}).items()}
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def keyword_lists(count: int, seed: int) -> list[list[str]]:
    """Fifteen words a trial, from the commonest lemmas of real captions."""
    chance = random.Random(seed)
    return [chance.sample(_common_words(), 15) for _ in range(count)]


@cache
def _common_words() -> list[str]:
    captions = (DATA / "things_eeg2/training_captions.csv").read_text(encoding="utf-8")
    return [word for word, _ in Counter(content_words(captions)).most_common(VOCABULARY)]


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Empty stores, out of reach of the user's settings and `.env`, for the rest of the process."""
    for name in [name for name in os.environ if name.startswith("SYNAPSE_")]:
        del os.environ[name]
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ |= {"SYNAPSE_HOME": folder, "SYNAPSE_TEST_DATA": str(DATA)}
        os.environ["PYTHONPATH"] = str(ROOT)  # for benchmarks that run as processes
        yield Path(folder)
