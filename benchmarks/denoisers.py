"""Can any use of the graph choose better keywords than cutting the list to the same length?

Each idea adds `weight` times a feature to a word's standardised score, and keeps as many words as
equation 3 does for that trial. The weight is chosen on one half of the stimuli and reported on the
other. None of these ideas is in the product, so this study reads the edges as a matrix.
"""

import argparse
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.harness import DATA, scratch_home
from synapse import Pipeline, Settings, evaluate, read_trials
from synapse.records import Record
from synapse.symbol.ingest import ingest_captions
from synapse_graph.names import concept_name
from synapse_ingest.conceptnet.edges import read_edges

WEIGHTS = [-0.5, -0.2, 0.2, 0.5, 1.0]
METRICS = ["true_concept_kept", "keyword_precision", "keyword_recall"]
Denoiser = Callable[[Record], list[str]]


class Ideas:
    """Word-by-word affinities (n, n) for the words of `records`."""

    def __init__(self, records: list[Record], edges: pl.DataFrame, pipeline: Pipeline) -> None:
        names = sorted({concept_name(word) for record in records for word in record["keywords"]})
        every = pl.concat([pl.Series(names), edges["start"], edges["end"]])
        self.concepts = every.unique(maintain_order=True).to_list()
        self.row = {name: row for row, name in enumerate(self.concepts)}
        edges = edges.filter(pl.col("weight") >= 1)
        links = self._matrix(edges)
        links = (links + links.T > 0).astype(float)
        degree, near = links.sum(axis=1), links[: len(names)]
        hub_damping = sparse.diags_array(1 / np.log(2 + degree))
        size = np.sqrt(degree[: len(names)].clip(1))
        self.kinds = self._matrix(edges.filter(relation="IsA"))[: len(names)]
        joined = pipeline.replace(consensus_edges=True).read_graph(lambda g: g.subgraph(names))
        together = self._matrix(pl.DataFrame(joined).filter(relation="CoOccursWith"))
        self.affinities = {
            "links, weighted by score mass": near[:, : len(names)].toarray(),
            "two-hop paths, hubs damped": (near @ hub_damping @ near.T).toarray(),
            "cosine of neighbourhoods": (near @ near.T).toarray() / np.outer(size, size),
            "shared hypernym": (self.kinds @ self.kinds.T > 0).toarray().astype(float),
            "caption co-occurrence": (together + together.T)[: len(names), : len(names)].toarray(),
        }

    def _matrix(self, edges: pl.DataFrame) -> sparse.csr_array:
        ends = [edges[end].replace_strict(self.row).to_numpy() for end in ("start", "end")]
        return sparse.csr_array((np.ones(len(edges)), ends), shape=(len(self.row),) * 2)

    def _evidence(self, record: Record) -> tuple[list[int], np.ndarray, np.ndarray]:
        """The words' rows, standardised scores and shares of the score mass."""
        scores = np.array(record["scores"])
        standard = (scores - scores.mean()) / scores.std()
        rows = [self.row[concept_name(word)] for word in record["keywords"]]
        return rows, standard, np.exp(standard) / np.exp(standard).sum()

    def rerankers(self, idea: str, dev: list[Record]) -> dict[float, Denoiser]:
        affinity = self.affinities[idea] * (1 - np.eye(len(self.affinities[idea])))

        def support(record: Record) -> np.ndarray:
            rows, _, mass = self._evidence(record)
            return affinity[np.ix_(rows, rows)] @ mass

        spread = np.concatenate([support(record) for record in dev]).std() or 1

        def rerank(record: Record, weight: float) -> list[str]:
            merit = self._evidence(record)[1] + weight * support(record) / spread
            best = np.argsort(-merit, kind="stable")[: len(record["kept"])]
            return [record["keywords"][rank] for rank in sorted(best)]

        return {weight: lambda record, w=weight: rerank(record, w) for weight in WEIGHTS}

    def with_hypernym(self, record: Record) -> list[str]:
        """The last word gives way to the hypernym that two or more share with the most mass."""
        rows, _, mass = self._evidence(record)
        kinds = self.kinds[rows]
        shared = (mass @ kinds) * (kinds.sum(axis=0) > 1)
        shared[rows] = 0
        added = [self.concepts[shared.argmax()].replace("_", " ")] if shared.any() else []
        return record["keywords"][: len(record["kept"]) - len(added)] + added


def gains(records: list[Record], denoiser: Denoiser) -> dict[str, dict]:
    """Each metric's gain over truncation to the same length."""
    pruned = []
    for record in records:
        kept = denoiser(record)
        pruned.append(
            record | {"kept": kept, "dropped": [w for w in record["keywords"] if w not in kept]}
        )
    found = evaluate(pruned, metrics="keywords").summary["controls"]["truncation"]
    return {metric: found[metric] for metric in METRICS if metric in found}


def study(title: str, dev: list[Record], test: list[Record], ideas: Ideas) -> None:
    print(f"\n{title}: {len(dev):,} trials to choose on, {len(test):,} reported")
    chosen: dict[str, Denoiser] = {"equation 3": lambda record: record["kept"]}
    for idea in ideas.affinities:
        options = ideas.rerankers(idea, dev)
        weight = max(options, key=lambda w: next(iter(gains(dev, options[w]).values()))["gain"])
        chosen[f"{idea} ({weight:+})"] = options[weight]
    chosen["add a shared hypernym"] = ideas.with_hypernym
    for name, denoiser in chosen.items():
        found = gains(test, denoiser)
        if name == "equation 3":
            print(f"{'truncation scores':40}", *(f"{m} {g['score']:.1f}" for m, g in found.items()))
        cells = [
            "{:+.1f} [{:+.1f}, {:+.1f}]".format(g["gain"], *g["interval"]) for g in found.values()
        ]
        print(f"{name:40}", *cells, sep=" | ", flush=True)


def halves(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    dev, test = [], []
    for record in records:
        (test if zlib.crc32(record["true_label"].encode()) % 2 else dev).append(record)
    return dev, test


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulated", type=Path, help="a folder of train, dev and test.npz")
    parser.add_argument("frontend", type=Path, help="a refiner trained on its train.npz")
    simulated, frontend = (path.resolve() for path in vars(parser.parse_args()).values())
    things = DATA / "things_eeg2"
    edges, _ = read_edges([DATA / "conceptnet/english_subset.tsv.gz"])
    with scratch_home(), Pipeline(Settings.load(vocabulary=things / "vocabulary.npz")) as pipeline:
        pipeline.graph.replace("conceptnet", edges)
        ingest_captions(things / "training_captions.csv", pipeline.graph, concepts=3000)
        for name in "keyword_trials.jsonl.gz", "trials.npz":
            records = pipeline.denoise(read_trials(things / name))
            study(f"things_eeg2/{name}", *halves(records), Ideas(records, edges, pipeline))

        ingest_captions(simulated / "train.npz", pipeline.graph, concepts=3000)
        refined = pipeline.replace(frontend=frontend, vocabulary=None)
        dev, test = (refined.denoise(read_trials(simulated / f"{s}.npz")) for s in ("dev", "test"))
        study("Simulated", dev, test, Ideas(dev + test, edges, pipeline))


if __name__ == "__main__":
    main()
