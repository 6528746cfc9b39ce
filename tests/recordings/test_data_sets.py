"""ImageNet-EEG and THINGS-EEG2, on small files written here in their documented layouts."""

import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

from synapse.errors import InputError
from synapse.frontend import load_frontend
from synapse.inputs import load_trials
from synapse.recordings.imagenet_eeg import SPLIT_FILE
from synapse.recordings.pickles import read_pickle
from synapse.recordings.reader import read_recordings
from synapse.recordings.settings import RecordingSettings
from synapse.settings import Settings

IMAGES = ["n02124075_7", "n02389026_1", "n02389026_2"]
CONCEPTS = {"train": ["bat1", "bat2", "ice_cream"], "test": ["yak"]}


def read(path=".", **settings):
    return read_recordings([Path(path)], RecordingSettings.load(**settings))[0]


def write_imagenet(name="eeg_55_95_std.pth", **options):
    """Subject 2 lacks a trial, so positions do not line up. Each trial's EEG holds its image."""
    shown = [(1, 2, 500), (1, 0, 520), (1, 1, 459), (2, 1, 460), (2, 0, 600), (2, 2, 500)]
    dataset = [
        {
            "eeg": torch.arange(float(length)).repeat(2, 1) + 1000 * image,
            "image": image,
            "label": np.int64(image == 0),
            "subject": subject,
        }
        for subject, image, length in shown
    ]
    content = {"dataset": dataset, "labels": ["n02389026", "n02124075"], "images": IMAGES}
    torch.save(content, name, **options)
    splits = {"train": [2, 3], "val": np.array([0]), "test": [4, 1]}
    torch.save({"splits": [splits, {"train": [0], "val": [], "test": []}]}, SPLIT_FILE, **options)
    for image in IMAGES[:2]:
        file = Path("images", image[:9], f"{image}_caption.txt")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"<s> Picture {image}. </s>\nA second line")


@pytest.mark.parametrize("zipped", [True, False])
def test_imagenet_eeg_pairs_by_stored_index_and_follows_the_split_file(zipped, capsys):
    write_imagenet(_use_new_zipfile_serialization=zipped)
    trials = read()
    assert [(t.subject, t.stimulus, t.true_label, t.extra["split"]) for t in trials] == [
        ("1", IMAGES[2], "horse", "val"),
        ("1", IMAGES[0], "cat", "test"),
        ("2", IMAGES[1], "horse", "train"),
        ("2", IMAGES[0], "cat", "test"),
    ]
    for trial in trials:
        assert (trial.eeg[0] - 1000 * IMAGES.index(trial.stimulus)).tolist() == list(range(20, 460))
    assert [trial.reference for trial in trials[:2]] == ["horse", f"Picture {IMAGES[0]}."]
    messages = capsys.readouterr().err
    assert "1 trials dropped" in messages
    assert "ImageNet-EEG eeg_55_95_std; val 1; test 2; train 1." in messages
    assert len(read(split="test", subjects="2")) == 1


def test_imagenet_eeg_needs_one_variant_and_its_split_file():
    write_imagenet()
    write_imagenet("eeg_5_95_std.pth")
    with pytest.raises(InputError, match="several variants"):
        read()
    assert read("eeg_5_95_std.pth")[0].extra["variant"] == "ImageNet-EEG eeg_5_95_std"
    torch.save({"splits": [{"train": [6]}]}, SPLIT_FILE)
    with pytest.raises(InputError, match="names trial 6 of 6"):
        read("eeg_5_95_std.pth")
    Path(SPLIT_FILE).unlink()
    with pytest.raises(InputError, match="needs its split file"):
        read("eeg_5_95_std.pth")


def write_things(layout, times=None):
    """Two subjects. The mean of an image's repeats is its row number plus a wave, beside `stim`."""
    metadata = {}
    n_times = 100 if layout == "official" else 250
    if times is None:
        times = np.arange(-20, 80) / 100 if layout == "official" else np.arange(-50, 250) / 250
    for part, concepts in CONCEPTS.items():
        exemplars = range(1, 11 if part == "train" else 2)
        files = [f"{concept}_{number:02d}s.jpg" for concept in concepts for number in exemplars]
        folders = [f"{n:05d}_{concept}" for n, concept in enumerate(concepts) for _ in exemplars]
        metadata |= {f"{part}_img_files": files, f"{part}_img_concepts": folders}
        means = np.arange(len(files))[:, None, None, None] + np.sin(np.arange(n_times))
        eeg = means + np.array([-3, -1, 1, 3])[:, None, None] + np.zeros((2, 1))
        numbers = np.broadcast_to(1000.0 + means.round(), (len(files), 4, 1, n_times))
        eeg = np.concatenate([eeg + np.array([[-0.25], [0.25]]), numbers], axis=2)
        about = {"ch_names": ["O1", "O2", "stim"], "times": times}
        for subject in map(Path, ("sub-01", "sub-02")):
            subject.mkdir(exist_ok=True)
            path = subject / f"preprocessed_eeg_{part.replace('train', 'training')}.npy"
            content = about | {"preprocessed_eeg_data": eeg}
            if layout == "official":
                np.save(path, content)
            elif layout == "ATM":
                path.write_bytes(pickle.dumps(content, protocol=4))
            else:
                images = [
                    [f"{part}_images/{d}/{f}"] * 4 for d, f in zip(folders, files, strict=True)
                ]
                texts = [[folder[6:].replace("_", " ")] * 4 for folder in folders]
                content = {
                    "eeg": eeg.astype("f2"),
                    "img": np.array(images),
                    "text": np.array(texts),
                }
                torch.save(about | content, subject / f"{part}.pt", pickle_protocol=5)
    if layout != "UBP":
        np.save("image_metadata.npy", metadata)


@pytest.mark.parametrize(
    ("layout", "variant"),
    [("official", "100 Hz from -0.2 s"), ("ATM", "250 Hz from 0 s"), ("UBP", "250 Hz from 0 s")],
)
def test_things_eeg2_in_each_layout_with_both_splits(layout, variant, capsys):
    write_things(layout)
    Path("bat2_06s.txt").write_text("A wooden bat.")
    trials = read()
    assert f"THINGS-EEG2 {layout}, {variant}; train 30; test 3." in capsys.readouterr().err
    tested = [t for t in trials if t.extra["split"] == "test"]
    assert [(t.subject, t.stimulus, t.reference, round(t.eeg.mean())) for t in tested] == [
        ("01", "bat1_06s", "bat", 5),
        ("01", "ice_cream_06s", "ice cream", 25),
        ("02", "bat2_06s", "A wooden bat.", 15),
    ]
    assert {t.stimulus[-3:-1] for t in read(split="train")} == {"01", "02", "03", "04", "05"}

    zero_shot = read("sub-02", things_split="zero-shot")
    assert Counter((t.extra["split"], t.true_label) for t in zero_shot) == {
        ("train", "bat"): 20,
        ("train", "ice cream"): 10,
        ("test", "yak"): 1,
    }


@pytest.mark.parametrize("layout", ["official", "ATM", "UBP"])
def test_things_eeg2_leaves_out_the_trigger_and_honours_channels(layout):
    write_things(layout)
    both, one = read()[0], read(channels="o2")[0]
    assert (both.extra["ch_names"], both.eeg.shape[0]) == (["O1", "O2"], 2)
    assert both.eeg.max() < 2
    assert (one.extra["ch_names"], one.eeg.tolist()) == (["O2"], both.eeg[1:].tolist())
    with pytest.raises(InputError, match="stim is a trigger channel"):
        read(channels="O1,stim")
    first_release = {"channels": ["O2", "stim"], "things_split": "zero-shot", "events": {}}
    trials, _ = read_recordings([Path()], RecordingSettings.load(), first_release)
    assert trials[0].extra["ch_names"] == ["O2"]


def test_imagenet_eeg_s_channels_are_chosen_by_number():
    write_imagenet()
    [trial, *_], preparation = read_recordings([Path()], RecordingSettings.load(channels="2"))
    assert (trial.eeg.shape, preparation["channels"]) == ((1, 440), ["2"])
    for channels in ("Oz", "3", "0"):
        with pytest.raises(InputError, match="by number, from 1 to 2"):
            read(channels=channels)


def test_things_eeg2_times_are_checked_against_the_data():
    write_things("official", times=np.arange(50) / 100)
    with pytest.raises(InputError, match="100 samples a trial, but 50 times"):
        read()
    Path("image_metadata.npy").unlink()
    with pytest.raises(InputError, match=r"Put image_metadata\.npy"):
        read()


def test_commands_take_their_own_part_of_a_data_set(cli, clip, monkeypatch):
    write_things("UBP")
    flags = "--things-split", "zero-shot", "--text-model", clip, "--epochs", 1
    assert "kept 60 trials" in cli("train", ".", "-o", "out", *flags).err
    assert "yak" not in load_frontend("out").vocabulary.words
    settings = Settings(frontend="out")
    assert [trial.true_label for trial in load_trials(Path(), settings)] == ["yak", "yak"]
    assert len(load_trials(Path(), settings, split="train")) == 60
    monkeypatch.setenv("SYNAPSE_SPLIT", "all")
    assert len(load_trials(Path(), settings)) == 62


@pytest.mark.parametrize("zipped", [True, False])
def test_tensors_are_read_as_torch_wrote_them_and_a_cut_file_is_refused(zipped):
    matrix = torch.randn(50, 70)
    tensors = {"view": matrix.T[2:, ::3], "half": matrix.half(), "count": torch.tensor(7)}
    path = Path("data.pth")
    torch.save(tensors, path, _use_new_zipfile_serialization=zipped)
    found = {name: array.tolist() for name, array in read_pickle(path).items()}
    assert found == {name: tensor.tolist() for name, tensor in tensors.items()}
    Path("cut.pth").write_bytes(path.read_bytes()[:-400])
    with pytest.raises(InputError, match=r"Cannot load cut\.pth"):
        read_pickle(Path("cut.pth"))


class Payload:
    """Unpickling this makes a file."""

    def __reduce__(self):
        return open, ("marker", "w")


@pytest.mark.parametrize(
    "save",
    [
        np.save,
        lambda file, content: pickle.dump(content, file, protocol=2),
        lambda file, content: torch.save(content, file),
        lambda file, content: torch.save(content, file, _use_new_zipfile_serialization=False),
        lambda file, content: file.write(b"junk"),
        lambda file, content: None,
    ],
)
def test_a_pickle_never_runs_code(save):
    with Path("data").open("wb") as file:
        save(file, {"eeg": Payload()})
    with pytest.raises(InputError, match="Cannot load data as plain data"):
        read_pickle(Path("data"))
    assert not Path("marker").exists()


def test_the_payload_works_on_an_unguarded_reader():
    pickle.loads(pickle.dumps(Payload())).close()
    assert Path("marker").exists()
