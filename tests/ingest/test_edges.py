import gzip
import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synapse.errors import InputError
from synapse_graph.names import concept_name
from synapse_ingest.conceptnet import files as edge_files
from synapse_ingest.conceptnet.edges import FOREIGN, INCOMPLETE, SELF_LOOP, read_edges

ASSERTIONS = [
    ("/r/AtLocation", "/c/en/ice_cream/n/wn/food", "/c/en/café", 2.0),
    ("/r/AtLocation", "/c/en/ice_cream", "/c/en/café/n", 1.0),
    ("/r/IsA", "/c/en/u.s.a.", "/c/en/country", 0.25),
    ("/r/dbpedia/genre", "/c/en/null", "/c/en/猫", 1.0),
    ("/r/Synonym", "/c/en/test/n", "/c/en/test/v", 1.0),
    ("/r/Synonym", "/c/fr/chat", "/c/en/cat", 1.0),
    ("/r/Synonym", "/c/en/cat", "/c/enm/catte", 1.0),
    ("/r/ExternalURL", "/c/en/cat", "http://dbpedia.org/resource/Cat", 1.0),
]
EDGES = {
    ("ice_cream", "AtLocation", "café", 2.0),
    ("u.s.a.", "IsA", "country", 0.25),
    ("null", "dbpedia/genre", "猫", 1.0),
}
TABLE = pl.DataFrame(ASSERTIONS, ["relation", "start", "end", "weight"], orient="row")


def info(weight):
    return json.dumps({"surfaceText": 'a "weight": 9, [[b]]', "weight": weight})


def dump(assertions=ASSERTIONS):
    lines = (f"/a/[{r}/,{s}/,{e}/]\t{r}\t{s}\t{e}\t{info(w)}\n" for r, s, e, w in assertions)
    return "".join(lines).encode()


def hugging_face():
    extra_info = pl.Series([info(weight) for weight in TABLE["weight"]])
    return TABLE.select(rel="relation", arg1="start", arg2="end", extra_info=extra_info, weight=1.0)


def read(content, languages=("en",)):
    Path("edges").write_bytes(content if isinstance(content, bytes) else content.encode())
    edges, report = read_edges([Path("edges")], languages)
    assert report.read == report.kept + report.merged + report.skipped.total()
    return set(edges.iter_rows()), report


LAYOUTS = {
    "dump": lambda path: path.write_bytes(dump()),
    "Windows dump": lambda path: path.write_bytes(
        b"\xef\xbb\xbf" + dump().replace(b"\n", b"\r\n\r\n").strip()
    ),
    "edge list": TABLE.write_csv,
    "German edge list": lambda path: TABLE.write_csv(path, separator=";", decimal_comma=True),
    "no header": lambda path: TABLE.write_csv(path, separator="\t", include_header=False),
    "Neo4j's importer": TABLE.select(
        pl.nth(1).alias(":START_ID"),
        pl.nth(2).alias(":END_ID"),
        pl.nth(0).alias(":TYPE"),
        pl.nth(3).alias("weight:float"),
    ).write_csv,
    "Parquet": TABLE.write_parquet,
    "Hugging Face": hugging_face().write_parquet,
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_edges_and_report(layout, pack):
    LAYOUTS[layout](Path("plain"))
    edges, report = read(pack(Path("plain").read_bytes()))
    assert edges == EDGES
    assert (report.read, report.kept, report.merged, report.empty_weights) == (8, 3, 1, 0)
    assert +report.skipped == {FOREIGN: 3, SELF_LOOP: 1}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_keeps_the_languages_asked_for(layout):
    LAYOUTS[layout](Path("plain"))
    edges, _ = read(Path("plain").read_bytes(), ["en", "enm"])
    assert edges == EDGES | {("cat", "Synonym", "catte", 1.0)}


def test_ckbc_keeps_its_true_rows_whatever_their_words():
    edges, report = read(
        "atlocation\tstart\tend\t1\nUsedFor\tkettle\tboil water\t1\nIsA\tcat\tdog\t0\n"
    )
    assert edges == {("start", "AtLocation", "end", 1.0), ("kettle", "UsedFor", "boil_water", 1.0)}
    assert +report.skipped == {edge_files.FALSE: 1}


def test_cskg_gives_its_conceptnet_part():
    edges, report = read(
        "id\tnode1\trelation\tnode2\tnode1;label\trelation;dimension\tsource\tsentence\n"
        "a\t/c/en/kettle/n\t/r/AtLocation\t/c/en/kitchen\tkettle\t\tCN|VG\t\n"
        "b\tQ1\t/r/IsA\tQ2\tuniverse\t\tWD\t\n"
    )
    assert edges == {("kettle", "AtLocation", "kitchen", 1.0)}
    assert +report.skipped == {edge_files.NOT_CONCEPTNET: 1}


def test_another_language_is_another_source(cli):
    french = ("/r/AtLocation", "/c/fr/chat/n", "/c/fr/canapé", 2.0)
    Path("dump.csv").write_bytes(dump([*ASSERTIONS, french]))
    cli("ingest", "dump.csv")
    assert "source conceptnet-fr: 1 edges" in cli("ingest", "dump.csv", "--language", "FR").err
    assert "chat is found at canapé" in cli("denoise", "chat", "Canapé").out
    assert "café" in cli("path", "ice cream", "café").out
    assert "/c/ger/" in cli("ingest", "dump.csv", "--language", "en,ger", status=1).err
    assert "codes" in cli("ingest", "dump.csv", "--language", "French", status=1).err


def test_plain_words_in_any_letter_case():
    edges, report = read(
        "My edges\n\nRelation;Start;End;Weight\nat location;Ice  Cream;Cafe\u0301;2\n"
        "ATLOCATION;/c/en/ice_cream;café;\nlikes;AC/DC;/C/EN/Dog/N;0,5\nLikes;cat;Dog;\nIsA;cat;;1\n"
    )
    assert edges == {
        ("ice_cream", "AtLocation", "café", 2.0),
        ("ac/dc", "likes", "dog", 0.5),
        ("cat", "likes", "dog", 1.0),
    }
    assert (report.empty_weights, report.skipped[INCOMPLETE]) == (2, 1)


def test_several_files_and_a_folder_of_shards_merge():
    Path("shards").mkdir()
    for number, shard in enumerate(hugging_face().iter_slices(2)):
        shard.write_parquet(f"shards/train-{number}.parquet")
    Path("own.csv").write_text("relation,start,end\nIsA,U.S.A.,country\n")
    edges, _ = read_edges([Path("shards"), Path("own.csv")])
    assert sorted(edges["weight"]) == [1, 1, 2]


terms = st.builds(
    "/c/{}/{}{}".format,
    st.sampled_from(["en", "en", "de", "enm"]),
    st.text("aBé.", min_size=1, max_size=2),
    st.sampled_from(["", "/n", "/v/wn/act"]),
)
assertions = st.tuples(st.sampled_from(["/r/IsA", "/r/PartOf"]), terms, terms, st.floats(0, 9))


@given(st.lists(assertions, max_size=30), st.integers(1, 600))
def test_the_dump_agrees_with_plain_python_at_any_block_size(monkeypatch, drawn, block_bytes):
    monkeypatch.setattr(edge_files, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(edge_files, "BLOCKS_PER_BATCH", 4)
    lines = drawn + ASSERTIONS[:1]
    best = {}
    for relation, *ends, weight in lines:
        start, end = (concept_name(uri.split("/")[3]) for uri in ends)
        if start != end and all(uri.startswith("/c/en/") for uri in ends):
            best[start, relation[3:], end] = max(weight, best.get((start, relation[3:], end), 0))
    edges, report = read(dump(lines))
    assert edges == {(*edge, weight) for edge, weight in best.items()}
    assert report.read == len(lines)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(dump(), mtime=0)[:-20], "truncated or damaged gzip"),
        (dump()[:-20], "breaks off"),
        (dump().replace("é".encode(), b"\xe9"), "not UTF-8"),
        (dump(ASSERTIONS[5:]), "no usable edge.*3 lines are not between concepts"),
        ("relation,start,end,weight\n", "no usable edge"),
        ("relation,head,tail\nIsA,cat,pet\n", "no column start or end"),
        (
            "relation,start,end,weight\nIsA,cat,pet,1\nIsA,dog,pet,high\n",
            "line 3: weight is 'high'",
        ),
        ("likes,cat,pet,1\n", "no header row"),
        ("IsA,cat,pet,1\nIsA,dog,pet,high\n", "line 2: weight is 'high'"),
        ("<html><body>502 Bad Gateway</body></html>", "no header row"),
        (b"\x89PNG\r\n\x1a\n", "not UTF-8"),
        (b"PAR1 and no more", "damaged Parquet"),
        ("", "is empty"),
    ],
)
def test_an_unusable_file_names_the_cause(content, message):
    with pytest.raises(InputError, match=f"edges.*{message}"):
        read(content)


def test_the_official_sample(data):
    edges, report = read((data / "conceptnet/official_sample.csv").read_bytes())
    assert ("wheat", "AtLocation", "field", 2.0) in edges
    assert ("test", "Antonym", "breeze", 1.0) in edges
    assert (report.read, report.kept) == (764, 86)
