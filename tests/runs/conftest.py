import json
from itertools import pairwise
from pathlib import Path

import pytest

WORDS = ["dog", "cat", "grass", "ball", "piano", "pizza", "cheese", "boat", "lake", "tree"]


@pytest.fixture
def trials(cli):
    """Ingests a small graph, and gives a function that writes trials whose prompts all differ."""
    edges = "".join(f"AtLocation,{a},{b},2\n" for a, b in pairwise(WORDS))
    Path("edges.csv").write_text(f"relation,start,end,weight\n{edges}")
    cli("ingest", "edges.csv")

    def write(count, name="trials.jsonl"):
        rows = (
            {
                "id": f"secret-id-{n}",
                "subject": "secret-subject",
                "keywords": [f"word{n}x", WORDS[n % 10], WORDS[(n + 1) % 10]],
                "label": WORDS[n % 10],
                "true_label": "secret-truth",
                "reference": f"A secret reference, number {n}.",
            }
            for n in range(count)
        )
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return name

    return write


@pytest.fixture(autouse=True)
def no_real_provider(stub):
    """Every test here has its hosted clients pointed at the stub."""
