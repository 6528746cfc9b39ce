"""The `consensus` decoder: its scores beside the controls, and its speed beside a local model.

Its settings were chosen on the tuning half of the real stimuli and on the simulated dev trials.
"""

import argparse
import time
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import polars as pl

from benchmarks.harness import DATA, scratch_home
from synapse import Pipeline, Settings, evaluate, read_trials
from synapse.decoders import load_decoder
from synapse.records import Record
from synapse.runs import read_run
from synapse.trials import Trial
from synapse_ingest.conceptnet.edges import read_edges

METRICS = ["rouge1", "bleu4", "content_f1", "object_named"]
MODEL = "huggingface:HuggingFaceTB/SmolLM2-360M-Instruct"


def is_held_out(record: Record) -> bool:
    return sha256(record["stimulus"].encode()).digest()[0] % 2 == 1


def decode(pipeline: Pipeline, trials: Sequence[Trial]) -> list[Record]:
    records, evidences = zip(*pipeline.gather(trials), strict=True)
    for position, reply in load_decoder("consensus", pipeline.index).decode(evidences):
        records[position].update(reply)
    return list(records)


def report(title: str, run: list[Record]) -> None:
    found = evaluate(run, protocol="published", metrics="rouge,bleu,content")
    print(f"{title} ({len(run):,} trials, {len({r['caption'] for r in run}):,} distinct captions)")
    for metric in filter(found.metrics.__contains__, METRICS):
        controls = (
            "{} {:.1f}, gain [{:+.1f}, {:+.1f}]".format(name, c["score"], *c["interval"])
            for name, control in found.summary["controls"].items()
            if (c := control.get(metric))
        )
        print(f"  {metric:13}{found.metrics[metric]:5.2f}", *controls, sep=" | ", flush=True)


def report_halves(title: str, run: list[Record]) -> None:
    report(f"{title}, held-out half", list(filter(is_held_out, run)))
    report(f"{title}, all", run)


def real(pipeline: Pipeline) -> None:
    trials = read_trials(DATA / "imagenet_eeg/trials.jsonl")
    pipeline.index.add(trials)
    report_halves("ImageNet-EEG, label only", decode(pipeline, trials))
    for path in sorted(DATA.glob("imagenet_eeg/thought2text_*.jsonl")):
        report(path.stem, read_run(path))

    things = DATA / "things_eeg2"
    trials = read_trials(things / "trials.npz")
    pipeline.index.add(trials, replace=True)
    run = decode(pipeline.replace(vocabulary=things / "vocabulary.npz"), trials)
    report_halves("THINGS-EEG2 latents", run)
    nearest = [record | {"caption": record["exemplars"][0]["caption"]} for record in run]
    report("THINGS-EEG2 latents, nearest exemplar", nearest)

    training = pl.read_csv(things / "training_captions.csv").with_row_index("id")
    training = training.rename({"concept": "true_label", "caption": "reference"})
    pipeline.index.add(training.iter_rows(named=True), replace=True)
    trials = read_trials(things / "keyword_trials.jsonl.gz")
    report_halves("THINGS-EEG2 keyword lists, training captions", decode(pipeline, trials))


def simulated(pipeline: Pipeline, folder: Path) -> None:
    trials = read_trials(folder / "test.npz")
    run = decode(pipeline, trials)
    report("Simulated, all streams", run)
    for off in ["facts"], ["exemplars"], ["keywords", "facts"]:
        report(f"Simulated, without {off}", decode(pipeline.replace(without=off), trials))
    nearest = [record | {"caption": record["exemplars"][0]["caption"]} for record in run]
    report("Simulated, nearest exemplar", nearest)


def speed(pipeline: Pipeline, folder: Path, model_trials: int) -> None:
    """From evidence to caption. The model is loaded before its clock starts; consensus is cold."""
    trials = read_trials(folder / "dev.npz") + read_trials(folder / "test.npz")
    evidences = [evidence for _, evidence in pipeline.gather(trials)]
    seconds = {}
    for name, count in ("consensus", len(evidences)), (MODEL, model_trials):
        decoder = load_decoder(name, pipeline.index)
        if name == MODEL:
            list(decoder.decode(evidences[-1:]))
        started = time.process_time()
        replies = list(decoder.decode(evidences[:count]))
        seconds[name] = (time.process_time() - started) / count
        captioned = sum(bool(reply["caption"]) for _, reply in replies)
        print(
            f"{name}: {seconds[name] * 1e3:,.1f} ms a trial; {captioned:,} of {count:,} captioned"
        )
    print(f"consensus is {seconds[MODEL] / seconds['consensus']:.0f}x faster")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["real", "simulated", "speed"])
    parser.add_argument("folder", nargs="?", help="of simulated train, dev and test.npz")
    parser.add_argument("frontend", nargs="?", help="a refiner trained on its train.npz")
    parser.add_argument("--model-trials", type=int, default=8)
    arguments = parser.parse_args()
    if arguments.part != "real" and not arguments.frontend:
        parser.error(f"{arguments.part} needs a folder and a front end")
    folder, frontend = (
        Path(path or "").resolve() for path in (arguments.folder, arguments.frontend)
    )
    edges, _ = read_edges([DATA / "conceptnet/english_subset.tsv.gz"])
    with scratch_home(), Pipeline(Settings.load()) as pipeline:
        pipeline.graph.replace("conceptnet", edges)
        if arguments.part == "real":
            real(pipeline)
            return
        pipeline.index.add(read_trials(folder / "train.npz"))
        refined = pipeline.replace(frontend=frontend)
        if arguments.part == "simulated":
            simulated(refined, folder)
        else:
            speed(refined, folder, arguments.model_trials)


if __name__ == "__main__":
    main()
