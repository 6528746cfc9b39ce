"""A caption corpus into the graph store, beside ConceptNet. No torch."""

from collections import Counter
from pathlib import Path

from synapse.errors import InputError
from synapse.symbol.data.concepts import build_graph
from synapse.symbol.data.sources import holds_trials, unpacked
from synapse_graph.store import CONSENSUS, GraphStore
from synapse_ingest.captions.corpus import Corpus, describe_skips, read_corpus
from synapse_ingest.captions.formats import Caption


def ingest_captions(path: Path, store: GraphStore, concepts: int = 300) -> str:
    """Replace the store's consensus edges with those of the training captions in `path`.

    A corpus that states no splits counts as training captions throughout. Returns a report.
    """
    corpus = _references(path) if holds_trials(path) else read_corpus(unpacked(path))
    # Trials repeat a stimulus's caption for every subject and repetition.
    captions = [*dict.fromkeys(c for c in corpus.captions if c.image)]
    captions += [c for c in corpus.captions if not c.image]
    training = [caption.text for caption in captions if caption.split in ("train", None)]
    if not training:
        raise InputError(f"{path} has no training captions, and no others may enter the graph.")
    graph = build_graph(training, concepts)
    edges = graph.edges()
    if edges.is_empty():
        raise InputError(
            f"No two concepts occur together often enough in {path}, so the graph is unchanged. "
            "Give more captions, or ask for more concepts."
        )
    store.replace(CONSENSUS, edges)
    skipped = corpus.skipped + Counter(
        {
            "dev and test captions": len(captions) - len(training),
            "repeats of an image's caption": len(corpus.captions) - len(captions),
        }
    )
    used = "training captions" if captions[0].split else "captions (no split is stated)"
    return (
        f"Stored {len(edges):,} consensus edges among {len(graph.concepts):,} concepts, "
        f"from {len(training):,} {used}. {describe_skips(skipped)}"
    ).strip()


def _references(path: Path) -> Corpus:
    from synapse.trial_files import read_trials

    trials = read_trials(path)
    captions = [Caption(trial.stimulus, trial.reference) for trial in trials if trial.reference]
    return Corpus(captions, Counter({"trials with no reference": len(trials) - len(captions)}))
