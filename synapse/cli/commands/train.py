"""`synapse train`: a front end from EEG or from latents."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from synapse.cli.commands import epochs as cutting
from synapse.errors import InputError, needs_extra


def train(
    trials: Annotated[
        list[Path], Argument(help="Trial files, recordings, a folder of them, or a data set.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder of the front end.")],
    overwrite: Annotated[
        bool | None, Option("--overwrite", help="Replace one made from other data or settings.")
    ] = None,
    encoder: Annotated[
        str | None,
        Option(
            help="eegnet, channelnet, module:Class, or the folder of a Thought2Text checkpoint, "
            "which stays frozen. [default: eegnet]"
        ),
    ] = None,
    loss: Annotated[
        str | None, Option(help="The refiner's: contrastive, focal or bce. [default: contrastive]")
    ] = None,
    text_model: Annotated[
        str | None, Option(help="Embeds words and captions. [default: all-MiniLM-L6-v2]")
    ] = None,
    image_model: Annotated[
        str | None, Option(help="Embeds the images shown. [default: CLIP ViT-B/32]")
    ] = None,
    image_vectors: Annotated[
        Path | None, Option(help="NPZ of `stimulus` and `vector` for the encoder to align to.")
    ] = None,
    min_count: Annotated[
        int | None, Option(help="Captions that a vocabulary word must be in. [default: 1]")
    ] = None,
    epochs: Annotated[int | None, Option(help="At most, for each stage. [default: 50]")] = None,
    patience: Annotated[
        int | None, Option(help="Stop after this many epochs without gain. [default: 8]")
    ] = None,
    batch_size: Annotated[
        int | None, Option(help="On each device. [default: 128; for channelnet 16]")
    ] = None,
    learning_rate: Annotated[
        float | None, Option(help="The encoder's. [default: 0.003; for channelnet 2e-5]")
    ] = None,
    refiner_learning_rate: Annotated[float | None, Option(help="[default: 0.001]")] = None,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    accelerator: Annotated[
        str | None, Option(help="cpu, cuda or mps. [default: a GPU if there is one]")
    ] = None,
    precision: Annotated[
        str | None, Option(help="32-true, bf16-mixed or 16-mixed. [default: 32-true]")
    ] = None,
    devices: Annotated[int | None, Option(help="GPUs or processes a node. [default: 1]")] = None,
    nodes: Annotated[int | None, Option(help="Machines. [default: 1]")] = None,
    events: cutting.Events = None,
    subjects: cutting.Subjects = None,
    channels: cutting.Channels = None,
    low: cutting.Low = None,
    high: cutting.High = None,
    start: cutting.Start = None,
    stop: cutting.Stop = None,
    sfreq: cutting.Sfreq = None,
    recorded_sfreq: cutting.RecordedSfreq = None,
    things_split: cutting.ThingsSplit = None,
) -> None:
    """Train an encoder and a refiner from EEG, or a refiner from latents.

    Run the same command again to resume after a stop.
    """
    flags = locals().copy()
    from synapse.inputs import is_trial_file
    from synapse.recordings.settings import RecordingSettings
    from synapse.trial_files import read_trials

    cut = {name: flags.pop(name, None) for name in RecordingSettings.model_fields}
    with needs_extra("frontend"):
        if all(map(is_trial_file, trials)):
            if given := [name for name, value in cut.items() if value is not None]:
                flag = given[0].replace("_", "-")
                raise InputError(f"--{flag} applies to recordings, and {trials[0]} is not one.")
            data, preparation = [trial for path in trials for trial in read_trials(path)], None
        else:
            from synapse.recordings.reader import read_recordings

            reading = RecordingSettings.for_split("train+val", **cut)
            data, preparation = read_recordings(trials, reading)

        from synapse.frontend.settings import FrontendSettings
        from synapse.frontend.train import train_frontend

        settings = FrontendSettings.load(
            **{name: flags[name] for name in FrontendSettings.model_fields}
        )
        train_frontend(data, output, settings, preparation)
