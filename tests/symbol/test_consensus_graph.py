import json
import subprocess
import sys
from collections import Counter
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from synapse.errors import InputError
from synapse.keywords.parts_of_speech import part_of_speech
from synapse.settings import Settings
from synapse.stores.graph import open_graph
from synapse.symbol.data.concepts import build_graph, choose_concepts
from synapse.symbol.ingest import ingest_captions
from synapse.symbol.network.consensus_branch import normalise_adjacency
from synapse_graph.reader import GraphReader
from synapse_ingest.captions.cooccurrence import ConsensusGraph
from synapse_ingest.captions.formats import read_lines


@pytest.fixture
def cvse(data):
    folder = data / "concept_graph_reference"
    counts = np.load(folder / "f30k_graph.npz")
    concepts = json.loads((folder / "f30k_concepts.json").read_text())["words"]
    return ConsensusGraph(concepts, counts["nums"], counts["adj_all"])


@pytest.fixture
def store(graph_engine):
    with closing(open_graph(Settings.load())) as opened:
        yield opened


def stored(store):
    words = ["dog", "ball", "cat", "sofa"]
    edges = GraphReader(store).read(lambda graph: graph.subgraph(words), True, 1.0)
    return {edge[:3]: edge.weight for edge in edges}


def test_equations_1_to_3_by_hand():
    captions = [["dog", "ball", "dog"], *[["dog"]] * 8, ["cat"]]
    graph = ConsensusGraph.count(captions, ["dog", "ball", "cat", "absent"])
    assert graph.occurrences.tolist() == [10, 1, 1, 0]
    assert graph.confidence(scaled=False)[:2, :2].tolist() == [[0, 0.1], [1, 0]]
    weight = pytest.approx(5**0.98 - 5**-0.02)
    assert graph.edges().rows() == [("ball", "CoOccursWith", "dog", weight)]


def test_counts_equal_cvses(data, cvse):
    lines = read_lines(data / "concept_graph_reference/f30k_all_captions.tok.txt.gz")
    ours = ConsensusGraph.count(map(str.split, lines), cvse.concepts)
    assert (ours.together == cvse.together)[~np.eye(300, dtype=bool)].mean() >= 0.995


def test_cvses_counts_give_its_graph(cvse):
    assert len(cvse.edges()) == 1028
    assert cvse.adjacency(scaled=False).sum() == 318
    matrix = normalise_adjacency(cvse.adjacency())
    assert (matrix.sum(), matrix.trace()) == pytest.approx((301.0056, 281.2632), abs=1e-3)


def test_concepts_are_seven_objects_to_two_attributes_to_one_action(data):
    captions = read_lines(data / "caption_formats/f30k_precomp/dev_caps.txt")
    concepts = build_graph(captions, 100).concepts
    assert Counter(map(part_of_speech, concepts)) == {"noun": 70, "adjective": 20, "verb": 10}
    assert concepts[0] == "man"


def test_a_short_class_leaves_its_places_to_others():
    counts = Counter(the=99, red=9, big=8, old=7, dog=2, sitting=1)
    assert choose_concepts(counts, 4) == ["dog", "red", "big", "old"]


def test_ingest_keeps_to_training_captions_and_leaves_conceptnet_alone(store, tmp_path):
    fact = pl.DataFrame({"start": ["dog"], "relation": "AtLocation", "end": "ball", "weight": 2.0})
    store.replace("conceptnet", fact)
    file = tmp_path / "captions.csv"
    file.write_text("image,caption,split\na,A dog with a ball,train\nb,A cat on a sofa,test\n")
    assert "2 consensus edges" in ingest_captions(file, store)
    store.replace("conceptnet", fact)
    assert set(stored(store)) == {
        ("dog", "AtLocation", "ball"),
        ("dog", "CoOccursWith", "ball"),
        ("ball", "CoOccursWith", "dog"),
    }

    before = stored(store)
    file.write_text("caption\nA dog\nA cat\n")
    with pytest.raises(InputError, match="unchanged"):
        ingest_captions(file, store)
    assert stored(store) == before


def test_ingest_takes_trials_and_imports_no_torch(tmp_path):
    references = ["A dog with a ball"] * 3 + ["A cat on a sofa"]
    np.savez(tmp_path / "t.npz", stimulus=[*"aaab"], reference=references, latent=np.eye(4))
    script = (
        "import sys, atexit; from synapse.cli import main; "
        "atexit.register(lambda: print('torch' in sys.modules)); "
        "main(['ingest', '--captions', 't.npz'])"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "4 consensus edges among 4 concepts, from 2 captions" in run.stdout
    assert run.stdout.endswith("False\n")
