from pathlib import Path

from synapse.trial_files import read_trials
from synapse.trials import as_trial


def test_index_reports_what_it_did(cli, tmp_path):
    path = tmp_path / "trials.csv"
    path.write_text("id,label,reference\n007,dog,A dog.\n008,cat,\n")
    assert "1 added, 0 updated, 0 unchanged, 1 skipped" in cli("index", path).out
    assert "0 added, 0 updated, 1 unchanged" in cli("index", path).out
    path.write_text("id,label,reference\n007,dog,A puppy.\n")
    assert "--update" in cli("index", path, status=1).err
    assert "1 updated" in cli("index", path, "--update").out
    path.write_text("id,label,reference\n1,dog,A dog.\n2,cat,A cat.\n")
    assert "holds 2 with no latents" in cli("index", path, "--replace").out


def test_a_file_without_captions_is_refused(cli, tmp_path):
    path = tmp_path / "trials.jsonl"
    path.write_text('{"keywords": ["dog"]}\n')
    assert "`reference`" in cli("index", path, status=1).err


def test_a_table_of_captions_is_indexed_under_its_own_column_names(cli, embedded):
    Path("captions.csv").write_text("Image;Concept;Caption\nd.jpg;dog;A dog.\nc.jpg;cat;A cat.\n")
    cli("index", "captions.csv")
    [[found]] = embedded.lookup([as_trial({"label": "cat"})], 2)
    assert (found["stimulus"], found["caption"]) == ("c.jpg", "A cat.")


def test_real_trials_never_meet_their_own_stimulus(cli, data, embedded):
    path = data / "things_eeg2/trials.npz"
    assert "200 with latents of size 1024" in cli("index", path).out
    trials = read_trials(path)
    for trial, exemplars in zip(trials, embedded.lookup(trials, 2), strict=True):
        assert len({exemplar["stimulus"] for exemplar in exemplars} - {trial.stimulus}) == 2
