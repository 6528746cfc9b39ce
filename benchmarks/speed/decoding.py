"""From evidence to captions and claims."""

import random
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import exemplars as lookup
from benchmarks.harness import DATA
from benchmarks.speed.bench import (
    RELEASE,
    WORDNET,
    Bench,
    Row,
    Rows,
    command,
    race,
    script,
    write_lines,
)
from synapse import read_run, read_trials, sample
from synapse.trial_files import write_trials
from tests.llm_stub import LLMStub, caption_for

ONE_CAPTION = "import synapse, sys; print(synapse.caption_chain().invoke(sys.argv[1:]))"
PLAIN_LANGCHAIN = """
import json
from langchain_openai import ChatOpenAI
prompts = [json.loads(line)["prompt"] for line in open("run.jsonl", encoding="utf-8")]
ChatOpenAI(model="stub").batch(prompts, {"max_concurrency": 8})
"""


def consensus(bench: Bench) -> Rows:
    """Simulated latents, with drawn keywords, against 30,000 simulated exemplars."""
    sides = {}, bench.released
    for side in sides:
        command("ingest", bench.dump, **side)()
        command("index", bench.simulated / "train.npz", **side)()
    parts = [np.load(bench.simulated / f"{split}.npz") for split in ("dev", "test")]
    fields = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    np.savez("trials.npz", **fields, keywords=bench.lists(2000))

    ours, theirs = (partial(decode_anew, "trials.npz", **side) for side in sides)
    yield race("`decode`, 2,000 trials, 30,000 exemplars", ours, RELEASE, theirs, 2)
    [words] = bench.lists(1)
    ours, theirs = (script(ONE_CAPTION, *words, **side) for side in sides)
    yield race("A script that captions one trial", ours, RELEASE, theirs, 5)


def decode_anew(*arguments: object, **environment: object) -> None:
    for file in Path().glob("run.jsonl*"):  # a finished run would only be read
        file.unlink()
    command("decode", *arguments, "-o", "run.jsonl", **environment)()


def exemplars(_: Bench) -> Rows:
    for size in 30_000, 300_000:
        times = lookup.measure(size, 256, 512, 0, Path(str(size)).resolve())
        for way in "one query", "one query, filtered", "batch", "batch, filtered":
            yield Row(f"{size:,} exemplars: {way}", times[way], "A NumPy product", times["NumPy"])


def claims(bench: Bench) -> Rows:
    """The 20,000 trials repeat the real lists under other stimuli."""
    command("ingest", bench.dump)()
    command("ingest", "--wordnet", WORDNET)()
    lists = read_trials(DATA / "things_eeg2/keyword_trials.jsonl.gz")
    random.Random(bench.seed).shuffle(lists)
    many = (
        replace(t, id=f"{n}{t.id}", stimulus=f"{n}{t.stimulus}") for n in range(9) for t in lists
    )
    write_trials([*many][:20_000], "many.jsonl")
    write_trials(lists[:2000], "some.jsonl")
    calibrating = command("calibrate", "many.jsonl", "-o", "calibration.json")
    denoising = command("denoise", "--json", "-i", "many.jsonl")
    yield race("`calibrate`, 20,000 trials", calibrating, "Only denoising them", denoising, 1)
    plain = "denoise", "--json", "-i", "some.jsonl"
    claiming = command(*plain, "--calibration", "calibration.json")
    yield race(
        "`denoise` with claims, 2,000 trials", claiming, "Without claims", command(*plain), 5
    )


def hosted(bench: Bench) -> Rows:
    """OpenAI's real client, against a loopback server that takes 200 ms a reply."""
    command("ingest", sample.EDGES)()
    trials = write_lines("trials.jsonl", [{"keywords": words} for words in bench.lists(500)])
    with LLMStub(delay=0.2) as stub:
        ours = partial(decode_anew, trials, "--decoder", "openai:stub", **stub.environment)
        theirs = script(PLAIN_LANGCHAIN, **stub.environment)
        yield race("`decode`, hosted, 500 trials", ours, "LangChain on the prompts", theirs, 1)
    assert all(r["caption"] == caption_for(r["prompt"]) for r in read_run("run.jsonl"))
