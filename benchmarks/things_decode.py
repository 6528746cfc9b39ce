"""Ingest, index and decode the 200 real THINGS-EEG2 trials, on each engine with each decoder."""

import argparse
import json
import secrets
import subprocess
from collections.abc import Mapping
from pathlib import Path

from benchmarks.harness import DATA, SYNAPSE, process_seconds, scratch_home
from synapse.records import Record
from synapse.runs import read_run
from synapse_graph.neo4j.local import LocalNeo4j

DECODERS = ["consensus", "huggingface:HuggingFaceTB/SmolLM2-360M-Instruct"]
EDGES = DATA.resolve() / "conceptnet/english_subset.tsv.gz"
TRIALS = DATA.resolve() / "things_eeg2/trials.npz"
VOCABULARY = DATA.resolve() / "things_eeg2/vocabulary.npz"


def decode(
    engine: str, settings: Mapping[str, object], decoders: list[str], output: Path
) -> list[list[Record]]:
    process_seconds([*SYNAPSE, "ingest", EDGES], settings)
    runs = []
    for decoder in decoders:
        path = output / f"{engine}-{decoder.replace(':', '/').rpartition('/')[2]}.jsonl"
        flags = ["--vocabulary", VOCABULARY, "--decoder", decoder, "-o", path]
        process_seconds([*SYNAPSE, "decode", TRIALS, *flags], settings)
        runs.append(read_run(path))
        print(f"{engine}, {decoder}: {describe(runs[-1])}; {scores(path)}", flush=True)
    return runs


def describe(run: list[Record]) -> str:
    captioned = sum(bool(record["caption"]) for record in run)
    found = sum(record["true_label"] in record["keywords"] for record in run)
    copies = sum(r["caption"] in [e["caption"] for e in r["exemplars"]] for r in run)
    return (
        f"{captioned} of {len(run)} captioned, {copies} the same as an exemplar; "
        f"true concept among the keywords for {found / len(run):.1%}"
    )


def scores(path: Path) -> str:
    command = [*SYNAPSE, "evaluate", str(path), "--metrics", "rouge", "--json"]
    result = json.loads(subprocess.check_output(command))
    controls = ", ".join(
        "{} {:.1f} (gain {:.1f} to {:.1f})".format(
            name, c["rouge1"]["score"], *c["rouge1"]["interval"]
        )
        for name, c in result["controls"].items()
    )
    return f"ROUGE-1 {result['metrics']['rouge1']:.1f}, {controls}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a folder for the runs, which resume")
    parser.add_argument("--decoders", nargs="+", default=DECODERS)
    arguments = parser.parse_args()
    output = arguments.output.resolve()
    with scratch_home() as folder:
        process_seconds([*SYNAPSE, "index", TRIALS])
        embedded = decode("embedded", {}, arguments.decoders, output)
        with LocalNeo4j(folder / "neo4j", secrets.token_hex(8)) as server:
            settings = {"SYNAPSE_NEO4J_URI": server.uri, "SYNAPSE_NEO4J_PASSWORD": server.password}
            served = decode("neo4j", settings, arguments.decoders, output)
    for decoder, ours, theirs in zip(arguments.decoders, embedded, served, strict=True):
        same = sum(a == b for a, b in zip(ours, theirs, strict=True))
        print(f"{decoder}: {same} of {len(ours)} records are identical on the two engines")


if __name__ == "__main__":
    main()
