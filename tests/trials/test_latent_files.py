"""Latents and matrices of scores, each written by the library that people write it with."""

import json
import pickle
import struct
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import safetensors.numpy
import scipy.io

from synapse import InputError, read_run, read_trials
from synapse.runs import read_manifest

LATENTS = np.array([[1, 0.5, 0, -2], [0, 1, 0.25, 4], [-1, 0, 1, 8]], np.float32)
SHOWN = ["dog_01", "café_02", "cat_03"]
CAPTIONS = ["A dog, wet.", "A café.", "A cat."]
TABLE = pd.DataFrame({"stimulus": SHOWN, "reference": CAPTIONS})


def torch_save(path, content):
    import torch

    torch.save(content(torch.tensor(LATENTS)), path)


def bfloat16_safetensors(path):
    import safetensors.torch
    import torch

    safetensors.torch.save_file({"z": torch.tensor(LATENTS).bfloat16()}, path)


def matlab_73(path, content):
    pytest.importorskip("hdf5storage").savemat(path, content, matlab_compatible=True)


ALONE = {
    "plain.npy": lambda path: np.save(path, LATENTS),
    "half.npy": lambda path: np.save(path, LATENTS.astype(">f2")[:, None]),
    "tensor.pt": lambda path: torch_save(path, lambda x: x.bfloat16().requires_grad_()),
    "list.pt": lambda path: torch_save(path, list),
    "numpy.pt": lambda path: torch_save(path, lambda x: {"eeg_features": x.numpy(), "epoch": 3}),
    "plain.safetensors": lambda path: safetensors.numpy.save_file({"embeddings": LATENTS}, path),
    "brain.safetensors": bfloat16_safetensors,
    "rows.mat": lambda path: scipy.io.savemat(path, {"Z": LATENTS}, do_compression=True),
    "columns.mat": lambda path: scipy.io.savemat(path, {"Z": LATENTS.T}),
    "hdf5.mat": lambda path: matlab_73(path, {"Z": LATENTS}),
    "matrix.json": lambda path: Path(path).write_text(json.dumps(LATENTS.tolist(), indent=1)),
}
CELLS = {"stimulus": np.array(SHOWN, object), "caption": np.array(CAPTIONS, object)[:, None]}
WITH_FIELDS = {
    "dict.pt": lambda path: torch_save(path, lambda x: {"latents": x, **TABLE.to_dict("list")}),
    "rows.pt": lambda path: torch_save(
        path,
        lambda x: [row | {"latent": z} for row, z in zip(TABLE.to_dict("records"), x)],  # noqa: B905
    ),
    "cells.mat": lambda path: scipy.io.savemat(path, {"Z": LATENTS, **CELLS}),
    "chars.mat": lambda path: scipy.io.savemat(path, {"Z": LATENTS, **TABLE.to_dict("list")}),
    "struct.mat": lambda path: scipy.io.savemat(path, {"data": {"latent": LATENTS.T, **CELLS}}),
    "hdf5.mat": lambda path: matlab_73(path, {"Z": LATENTS, **CELLS}),
    "named.npz": lambda path: np.savez(path, z=LATENTS, **TABLE.to_dict("list")),
}


def assert_whole(trials):
    np.testing.assert_array_equal([trial.latent for trial in trials], LATENTS)
    assert [trial.stimulus for trial in trials] == SHOWN
    assert [trial.reference for trial in trials] == CAPTIONS


@pytest.mark.parametrize("name", ALONE)
def test_latents_take_the_table_beside_them(name):
    ALONE[name](name)
    TABLE.to_csv(Path(name).with_suffix(".csv"))
    assert_whole(read_trials(name))


@pytest.mark.parametrize("name", WITH_FIELDS)
def test_latents_that_hold_their_own_fields(name):
    WITH_FIELDS[name](name)
    assert_whole(read_trials(name))


def test_a_table_is_matched_by_name_where_the_latents_have_names():
    safetensors.numpy.save_file({f"{s}.jpg": z for s, z in zip(SHOWN, LATENTS, strict=True)}, "z")
    np.savez("z.npz", latent=LATENTS, stimulus=SHOWN)
    TABLE[::-1].rename(columns={"stimulus": "Image", "reference": "caption"}).to_excel("t.xlsx")
    assert_whole(read_trials("z.npz", "t.xlsx"))
    assert_whole(sorted(read_trials("z", "t.xlsx"), key=lambda t: SHOWN.index(t.stimulus)))


def test_a_whole_npz_and_a_run_of_the_same_name_are_no_table():
    np.savez("a.npz", latent=LATENTS), TABLE.to_csv("a.csv")
    np.save("b.npy", LATENTS), TABLE.to_json("b.jsonl", orient="records", lines=True)
    assert not any(t.reference for t in read_trials("a.npz") + read_trials("b.npy"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE[:2], "3 trials but 2 rows"),
        (TABLE.assign(label="dog"), "rename it true_label"),
        (TABLE.assign(latent="1, 2"), "both give latent"),
        (TABLE[:0], "holds no rows"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(table, message):
    np.save("z.npy", LATENTS), table.to_csv("z.csv")
    with pytest.raises(InputError, match=message):
        read_trials("z.npy")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": LATENTS, "b": LATENTS}, r"a \(3, 4\), b \(3, 4\).*--array"),
        ({"image_features": LATENTS}, "no eeg, latent"),
        ({"fc.weight": LATENTS, "fc.bias": LATENTS[0]}, "no eeg, latent"),
        ({"logits": LATENTS}, "matrix of scores"),
        ({"z": np.ones((3, 2, 4))}, r"shape \(3, 2, 4\)"),
        ({"z": LATENTS, "label": np.arange(3)}, "rename it true_label"),
    ],
)
def test_nothing_doubtful_is_taken_for_latents(arrays, message):
    safetensors.numpy.save_file(arrays, "z.safetensors")
    with pytest.raises(InputError, match=message):
        read_trials("z.safetensors")


def test_a_list_of_classes_is_no_latent():
    np.save("classes.npy", np.arange(5))
    with pytest.raises(InputError, match="not a matrix"):
        read_trials("classes.npy")


def test_an_array_is_chosen_by_name():
    parts = {"train": {"z": LATENTS + 1}, "test": {"z": LATENTS, "y": -LATENTS, **CELLS}}
    scipy.io.savemat("both.mat", parts)
    assert_whole(read_trials("both.mat", array="test.z"))
    with pytest.raises(InputError, match=r"no array 'x'\. It has: train\.z \(3, 4\)"):
        read_trials("both.mat", array="x")


class Toucher:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("z.pkl", lambda path: Path(path).write_bytes(pickle.dumps(Toucher()))),
        ("z.npy", lambda path: np.save(path, np.array([Toucher()]))),
        ("z.pt", lambda path: torch_save(path, lambda x: {"latent": x, "more": Toucher()})),
    ],
)
def test_no_pickle_is_run(name, write):
    write(name)
    with pytest.raises(InputError, match="unsafe to load"):
        read_trials(name)
    assert not Path("touched").exists()


@pytest.mark.parametrize("name", ["plain.npy", "tensor.pt", "plain.safetensors", "rows.mat"])
def test_a_truncated_file_is_called_so(name):
    ALONE[name](name)
    Path(name).write_bytes(Path(name).read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated"):
        read_trials(name)


def test_a_small_file_that_stands_for_a_huge_array_is_refused():
    scipy.io.savemat("z.mat", {"Z": LATENTS})
    shape, huge = struct.pack("<2i", 3, 4), struct.pack("<2i", 30_000, 40_000)
    Path("z.mat").write_bytes(Path("z.mat").read_bytes().replace(shape, huge))
    torch_save("z.pt", lambda x: x[:1].expand(10**9, 4))
    for name in ("z.mat", "z.pt"):
        with pytest.raises(InputError, match="unpacks"):
            read_trials(name)


def test_a_workbook_gives_its_one_table():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Trials")
    for row in [["Subject 8"], [], ["ID", "Keywords", "latent_1"], [7, "dog, cat", 0.5], ["007"]]:
        sheet.append(row)
    book.save("t.xlsx")
    with pytest.raises(InputError, match=r"t\.xlsx, row 5: a trial needs"):
        read_trials("t.xlsx")
    sheet.delete_rows(5), book.save("t.xlsx")
    [trial] = read_trials("t.xlsx")
    assert (trial.id, trial.keywords, trial.latent.tolist()) == ("7", ["dog", "cat"], [0.5])
    book.copy_worksheet(sheet), book.save("t.xlsx")
    with pytest.raises(InputError, match="sheets Trials, Trials Copy"):
        read_trials("t.xlsx")


def test_a_table_is_not_taken_for_another_subject(cli):
    np.save("sub-01.npy", np.eye(2))
    Path("stimuli.csv").write_text("stimulus,reference\na,A dog.\nb,A cat.\n")
    assert "--table" in cli("trials", "sub-01.npy", "stimuli.csv", "-o", "t.jsonl", status=1).err


def test_one_file_a_subject_and_one_table(cli):
    for subject in (1, 2):
        np.save(f"sub-0{subject}.npy", LATENTS * subject)
    TABLE.assign(id=[1, 2, 3]).to_csv("shown.csv")
    command = "trials", "sub-01.npy", "sub-02.npy", "--table", "shown.csv", "-o", "all.npz"
    assert "6 trials to all.npz, with id, stimulus, subject, latent (4,)" in cli(*command).out
    trials = read_trials("all.npz")
    assert_whole(trials[:3])
    assert [(t.id, t.subject) for t in trials[2:4]] == [("01/3", "01"), ("02/1", "02")]
    assert "--overwrite" in cli(*command, status=1).err


NAMES = ["dog", "grass", "piano", "ball"]
SCORES = np.array([[0.2, 0.7, 1e-7, 0.1], [0.1, 0.2, 0.3, 0.4]])
TRUTH = pd.DataFrame({"id": ["a", "b"], "true_label": ["dog", "ball"]})
LISTED = "--candidates", "names.txt"
WITH_TABLE = *LISTED, "--table", "truth.csv"


@pytest.mark.parametrize(
    ("name", "write", "flags"),
    [
        ("s.npy", lambda path: np.save(path, SCORES), WITH_TABLE),
        ("s.npy", lambda path: np.save(path, SCORES.T), WITH_TABLE),
        ("s.npy", lambda path: np.save(path, -SCORES), (*WITH_TABLE, "--distances")),
        ("s.csv", TRUTH.join(pd.DataFrame(SCORES, columns=NAMES)).to_csv, LISTED),
        (
            "s.npz",
            lambda p: np.savez(p, scores=SCORES, candidates=NAMES, **TRUTH.to_dict("list")),
            None,
        ),
    ],
)
def test_a_matrix_of_scores_gives_keywords(sample, cli, name, write, flags):
    write(name), TRUTH.to_csv("truth.csv"), Path("names.txt").write_text("\n".join(NAMES))
    if flags:
        cli("trials", name, *flags, "-o", name := "trials.npz")
    assert read_trials(name)[0].scores == [0.7, 0.2, 0.1, 1e-7]
    cli("decode", name, "-k", 2, "-o", "run.jsonl")
    found = [(r["id"], r["keywords"], r["scores"]) for r in read_run("run.jsonl")]
    assert found == [("a", ["grass", "dog"], [0.7, 0.2]), ("b", ["ball", "piano"], [0.4, 0.3])]
    about = read_manifest("run.jsonl")["candidates"]
    assert (about["source"], about["count"], about["closed_set"]) == ("scores", 4, True)


def test_scores_need_a_name_for_each_column():
    np.save("s.npy", SCORES)
    with pytest.raises(InputError, match="3 candidates but 4 scores"):
        read_trials("s.npy", candidates=NAMES[:3])
