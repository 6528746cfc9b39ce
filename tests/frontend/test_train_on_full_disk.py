import shutil

from small_disk import small_disk
from synapse.trial_files import write_trials


def test_training_on_a_full_disk_keeps_the_old_model(eeg_frontend, latent_trials, clip):
    write_trials(latent_trials, "trials.npz")
    train = "train", "trials.npz", "-o", "disk/model", "--text-model", clip, "--epochs", 1
    with small_disk() as disk:
        shutil.copytree(eeg_frontend, disk.path / "model")
        disk.fails_cleanly(4096, *train, "--overwrite")
