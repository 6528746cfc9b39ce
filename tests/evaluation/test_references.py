"""Several references a trial, and the files that they and others' results come in."""

import json
from pathlib import Path

import pandas as pd
import pytest

from synapse.evaluation import evaluate

TRUTH = {
    7: ["A red kettle on a stove.", "Water boils in the kitchen, slowly."],
    12: ["Two wheels and bricks.", "A bicycle by a wall."],
}
CAPTIONS = {7: TRUTH[7][0], 12: TRUTH[12][1]}
ANNOTATIONS = {
    "images": [{"id": n, "file_name": f"COCO_val2014_{n:012}.jpg"} for n in TRUTH],
    "annotations": [
        {"id": at, "image_id": n, "caption": text}
        for n, texts in TRUTH.items()
        for at, text in enumerate(texts, 7)
    ],
}
RESULTS = {
    "COCO's": [{"image_id": n, "caption": text} for n, text in CAPTIONS.items()],
    "a map": CAPTIONS,
    "pycocoevalcap's": {n: [{"caption": text}] for n, text in CAPTIONS.items()},
}
REFERENCES = {
    "coco.json": json.dumps(ANNOTATIONS),
    "no_images.json": json.dumps({"annotations": ANNOTATIONS["annotations"]}),
    "map.json": "\ufeff" + json.dumps(TRUTH, indent=2),
    "long.csv": "Image;Caption\n" + "".join(f"{n:04}.jpg;{t}\n" for n in TRUTH for t in TRUTH[n]),
    "flickr.token": "".join(f"{n}.jpg#{i}\t{t}\n" for n in TRUTH for i, t in enumerate(TRUTH[n])),
    "a_run.jsonl": "".join(
        json.dumps({"stimulus": n, "caption": "Wrong.", "references": TRUTH[n]}) + "\n"
        for n in [*TRUTH, *TRUTH]
    ),
}


def write(name, content):
    text = content if isinstance(content, str) else json.dumps(content)
    Path(name).write_text(text, encoding="utf-8")
    return name


def with_own_references(field):
    return [{"id": n, "caption": CAPTIONS[n], field: texts} for n, texts in TRUTH.items()]


@pytest.mark.parametrize("field", ["reference", "references"])
def test_a_caption_that_is_any_one_of_its_references_scores_in_full(field):
    pd.DataFrame(with_own_references(field)).to_csv("run.csv", index=False)
    for run in (with_own_references(field), "run.csv"):
        assert set(evaluate(run).metrics.values()) == {100}


def test_bleu_takes_the_references_together_and_the_others_the_best():
    run = [{"caption": "red dog", "references": ["red cat", "big dog", "old red hat"]}]
    metrics = evaluate(run).metrics
    assert (metrics["bleu1"], metrics["rouge1"], metrics["content_f1"]) == (100, 50, 50)
    words = [{"keywords": ["big", "dog", "sky"], "references": ["red cat", "big dog"]}]
    assert evaluate(words).metrics["keyword_recall"] == 100


def test_the_judge_is_asked_once_about_all_references(stub):
    stub.reply = lambda request: '{"fluency": 5, "adequacy": 3}'
    assert evaluate(with_own_references("references")[:1], judge="openai:stub").metrics["adequacy"]
    [request] = stub.requests
    assert json.loads(request.prompt.splitlines()[-1])["reference"] == TRUTH[7]


@pytest.mark.parametrize("references", REFERENCES)
@pytest.mark.parametrize("results", RESULTS)
def test_results_and_references_are_read_as_they_come(results, references):
    run, truth = write("results.json", RESULTS[results]), write(references, REFERENCES[references])
    expected = evaluate(with_own_references("references"), protocol="coco")
    found = evaluate(run, references=truth, protocol="coco")
    assert found.metrics == expected.metrics
    assert [list(row.references) for row in found.run.rows] == list(TRUTH.values())


def test_our_own_run_finds_cocos_references_by_the_pictures_name():
    run = [
        {"id": other, "stimulus": f"val/coco_val2014_{n:012}", "caption": text, "reference": "No."}
        for (n, text), other in zip(CAPTIONS.items(), (12, 7), strict=True)
    ]
    assert evaluate(run, references=write("coco.json", ANNOTATIONS)).metrics["rouge1"] == 100


def test_the_real_annotation_file_is_read(data):
    path = data / "caption_formats/captions_val2017.json"
    notes = json.loads(path.read_bytes())["annotations"]
    results = list({note["image_id"]: note for note in notes[:200]}.values())
    found = evaluate(write("results.json", results), references=path, protocol="coco")
    assert found.metrics["bleu4"] == pytest.approx(100)
    assert min(len(row.references) for row in found.run.rows) == 5


def test_references_given_later_are_checked_against_the_exemplars(cli, save):
    run = [{"id": n, "caption": t, "exemplars": [{"caption": t}]} for n, t in CAPTIONS.items()]
    command = "evaluate", save(run), "--references", write("truth.json", TRUTH)
    assert "own reference in the index" in cli(*command, status=1).err


@pytest.mark.parametrize(
    ("run", "references", "message"),
    [
        (CAPTIONS, None, "pass --references"),
        (TRUTH, CAPTIONS, "give the file as --references"),
        (ANNOTATIONS, CAPTIONS, "Give it as --references"),
        (CAPTIONS | {9: "A cat."}, TRUTH, "no reference for 1 of the 3 trials"),
        (CAPTIONS, {"annotations": [{"image_id": 7, "bbox": []}]}, "not its instances"),
        (CAPTIONS, {}, "holds no references"),
        (CAPTIONS, '{"7": ["A red', "truth.json"),
        ({"metrics": {"bleu1": 3}}, None, "is no run"),
        ([{"caption": "A dog."}], TRUTH, "no id or stimulus"),
    ],
)
def test_the_wrong_file_gets_one_line(cli, run, references, message):
    options = () if references is None else ("--references", write("truth.json", references))
    [line] = cli("evaluate", write("run.json", run), *options, status=1).err.splitlines()
    assert message in line
