"""The 8-bit shortlist changes no answer, and a trial costs one search."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from synapse import Pipeline, Settings, Trial, read_trials
from synapse.decoders.consensus import ConsensusDecoder
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.shard import Shard
from synapse.records import Evidence
from synapse.sample import EDGES

pytestmark = pytest.mark.filterwarnings("ignore:Local mode performs exact")

SIMULATED = {
    "plain": lambda noise: noise,
    "shared mean": lambda noise: noise + 10,
    "huge shared mean": lambda noise: noise + 300,
    "shared mean, with strays": lambda noise: (
        noise + 30 * (np.arange(len(noise)) % 50 > 0)[:, None]
    ),
    "one loud value": lambda noise: noise + 300 * np.eye(noise.shape[1])[0],
    "sparse, with ties": lambda noise: (noise > 2) + np.eye(noise.shape[1])[0],
}


def as_trials(latents):
    return [
        Trial(f"t{n:04}", f"s{n // 3}", latent=latent, reference=f"Thing {n}.")
        for n, latent in enumerate(latents)
    ]


def noise(count):
    return np.random.default_rng(0).normal(size=(count, 256))


def answers(index, trials):
    """The exemplars as looked up alone, and as found together with the neighbours."""
    found = index.search(trials, 2)
    assert index.lookup(trials, 2) == [exemplars for exemplars, _ in found]
    return [(exemplars, near.rows.tolist(), near.cosines.tolist()) for exemplars, near in found]


def assert_exact(index, queries):
    exact = ExemplarIndex(index.settings.replace(exact_search=True))
    assert index.catalog().points.is_rough and not exact.catalog().points.is_rough
    assert answers(index, queries) == answers(exact, queries)


@pytest.fixture
def searches(monkeypatch):
    """Each query that Edge is sent from now on."""
    sent, search = [], Shard.search
    monkeypatch.setattr(
        Shard, "search", lambda self, asked, *rest: sent.extend(asked) or search(self, asked, *rest)
    )
    return sent


@pytest.mark.slow
@pytest.mark.parametrize("kind", SIMULATED)
@pytest.mark.slow
def test_the_default_search_is_exact(embedded, kind):
    trials = as_trials(SIMULATED[kind](noise(2050)))
    embedded.add(trials[:2000])
    assert_exact(embedded, trials[1950:])


@pytest.mark.slow
def test_it_is_exact_among_near_copies_that_8_bits_cannot_tell_apart(embedded):
    latents = noise(2000)
    latents[:1000] = latents[0] + latents[:1000] / 300
    embedded.add(as_trials(latents))
    assert_exact(embedded, [Trial(latent=latents[0] + other) for other in latents[-20:]])


def test_it_is_exact_on_real_latents(embedded, data):
    real = np.stack([trial.latent for trial in read_trials(data / "things_eeg2/trials.npz")])
    trials = as_trials(np.vstack([real, *(real + np.roll(real, n, 0) / 4 for n in range(1, 5))]))
    embedded.add(trials)
    assert_exact(embedded, trials[:200])


@pytest.mark.slow
@pytest.mark.slow
def test_batch_order_and_back_end_change_nothing(embedded, qdrant):
    trials = as_trials(noise(1220))
    indexed, queries = trials[:1200], trials[1180:]
    embedded.add(indexed)
    expected = answers(embedded, queries)
    assert [answers(embedded, [query])[0] for query in queries] == expected
    embedded.add(indexed[:99:-1], replace=True)
    embedded.add(indexed[:100])
    assert answers(embedded, queries) == expected

    remote = ExemplarIndex(Settings.load())
    remote.add(indexed[::-1])
    for (exemplars, *_), found in zip(expected, remote.lookup(queries, 2), strict=True):
        assert found == [pytest.approx(exemplar, abs=1.5e-6) for exemplar in exemplars]


def test_one_filtered_search_serves_the_prompt_and_consensus(embedded, searches, cli):
    cli("ingest", EDGES)
    trials = as_trials(noise(1200))
    embedded.add(trials)
    queries = [replace(trial, keywords=["dog"]) for trial in trials[:6]]
    with Pipeline() as pipeline:
        evidences = [evidence for _, evidence in pipeline.gather(queries)]
    decoder = ConsensusDecoder(embedded)
    captions = decoder.captions(evidences)
    assert [sorted(hidden) for _, hidden in searches] == [[0, 1, 2]] * 3 + [[3, 4, 5]] * 3
    assert decoder.captions([replace(e, neighbours=None) for e in evidences]) == captions


def test_neighbours_of_another_latent_or_index_are_not_used(embedded):
    def pets(*names):
        return [
            Trial(n, latent=v, reference=f"A {n}.") for n, v in zip(names, np.eye(2), strict=True)
        ]

    embedded.add(pets("cat", "dog"))
    [(_, near)] = embedded.search([Trial(latent=np.array([9.0, 1]))], 0)
    evidence, decoder = (
        Evidence(latent=np.array([9.0, 1]), neighbours=near),
        ConsensusDecoder(embedded),
    )
    assert decoder.caption(evidence) == "A cat."
    assert decoder.caption(replace(evidence, latent=np.array([1.0, 9]))) == "A dog."
    embedded.add(pets("dog", "cat"), replace=True)
    assert decoder.caption(evidence) == "A dog."


def test_a_server_gets_the_guard_as_a_filter(qdrant):
    index = ExemplarIndex(Settings.load())
    index.add(trials := as_trials(noise(60)))
    index.lookup(trials[3:4], 2)
    [search] = qdrant.searches
    assert sorted(search.filter.must_not[0].has_id) == [3, 4, 5]
    assert search.params.exact


def test_the_manifest_records_exact_search_and_a_run_resumes_either_way(sample, cli):
    for flags in ([], ["--exact-search"]):
        cli("decode", sample.TRIALS, "-o", "run.jsonl", "--overwrite", "-m", len(flags), *flags)
        manifest = json.loads(Path("run.jsonl.manifest.json").read_text())
        assert manifest["settings"]["exact_search"] is bool(flags)
    cli("decode", sample.TRIALS, "-o", "run.jsonl", "-m", 1)
