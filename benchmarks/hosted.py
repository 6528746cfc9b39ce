"""`synapse decode` against a loopback server that takes 200 ms a reply, beside the ideal time.

The ideal is ceil(trials / concurrency) replies one after another, with no other work at all.
"""

import argparse
import json
import math
import random
from pathlib import Path

from benchmarks.harness import SYNAPSE, process_seconds, scratch_home
from synapse import sample
from synapse.runs import read_run
from tests.llm_stub import LLMStub, caption_for

DELAY = 0.2
WORDS = ["dog", "cat", "grass", "ball", "piano", "pizza", "cheese", "boat", "lake", "tree"]


def measure(decoder: str, trials: int, concurrency: int) -> None:
    chance = random.Random(0)
    rows = ({"id": n, "keywords": [f"w{n}", *chance.sample(WORDS, 9)]} for n in range(trials))
    Path("trials.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    flags = ["--decoder", decoder, "--concurrency", concurrency, "--overwrite", "-o", "run.jsonl"]
    with LLMStub(delay=DELAY) as stub:
        whole = process_seconds([*SYNAPSE, "decode", "trials.jsonl", *flags], stub.environment)
    assert len(stub.requests) == trials
    assert all(r["caption"] == caption_for(r["prompt"]) for r in read_run("run.jsonl"))
    calling = stub.requests[-1].time + DELAY - stub.requests[0].time
    ideal = math.ceil(trials / concurrency) * DELAY
    print(
        f"{decoder}, {trials} trials, {concurrency} at once: ideal {ideal:.1f} s; "
        f"first request to last reply {calling:.1f} s ({calling / ideal - 1:+.1%}); "
        f"whole process {whole:.1f} s ({whole / ideal - 1:+.1%})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--concurrency", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--providers", nargs="+", default=["openai", "google_genai"])
    arguments = parser.parse_args()
    with scratch_home():
        process_seconds([*SYNAPSE, "ingest", sample.EDGES])
        for provider in arguments.providers:
            for concurrency in arguments.concurrency:
                measure(f"{provider}:stub", arguments.trials, concurrency)


if __name__ == "__main__":
    main()
