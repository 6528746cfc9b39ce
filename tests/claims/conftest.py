import numpy as np
import pytest

from synapse import sample as sample_files
from synapse.trial_files import write_trials
from synapse.trials import Trial

KINDS = {
    "bird": ["goose", "seagull", "crane", "pigeon", "eagle"],
    "vehicle": ["jeep", "truck", "bicycle", "tractor", "ferry"],
    "food": ["pizza", "pretzel", "sausage", "cheese", "omelet"],
    "tool": ["hammer", "shovel", "drill", "chisel", "wrench"],
}
WORDS = [word for words in KINDS.values() for word in words]
KIND_OF = {word: kind for kind, words in KINDS.items() for word in words}


@pytest.fixture
def kinds(request, cli, load_wordnet):
    """A graph with the real WordNet of `WORDS`. Gives each word's kind."""
    if "graph_engine" in request.fixturenames:
        request.getfixturevalue("graph_engine")
    cli("ingest", sample_files.EDGES)
    load_wordnet(WORDS)
    return KIND_OF


@pytest.fixture
def simulate():
    """Simulated lists of 8 words, whose scores favour the true word and others of its kind."""

    def trials(name, stimuli=120, repeats=3, signal=1.0):
        random, found = np.random.default_rng(list(name.encode())), []
        for stimulus in range(stimuli):
            truth = WORDS[stimulus % len(WORDS)]
            fit = np.array([2 * (KIND_OF[w] == KIND_OF[truth]) + (w == truth) for w in WORDS])
            shared = random.normal(0, 0.5, len(WORDS))  # what repeats have in common
            for repeat in range(repeats):
                scores = (signal * fit + shared + random.normal(0, 0.9, len(WORDS))).round(4)
                best = np.argsort(-scores)[:8]
                found.append(
                    Trial(
                        id=f"{name}-{stimulus}-{repeat}",
                        stimulus=f"{name}-{stimulus}",
                        keywords=[WORDS[at] for at in best],
                        scores=scores[best].tolist(),
                        true_label=truth,
                        reference=f"A {truth} at {name} {stimulus}.",
                    )
                )
        write_trials(found, f"{name}.jsonl")
        return found

    return trials


@pytest.fixture
def calibrated(kinds, cli, simulate):
    """Writes known.jsonl, new.jsonl and cal.json. Gives what `calibrate` printed."""
    simulate("known"), simulate("new")
    return cli("calibrate", "known.jsonl", "-o", "cal.json").out
