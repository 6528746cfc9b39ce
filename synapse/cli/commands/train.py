"""`synapse train`: a front end from EEG or from latents."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from synapse.cli.commands.calibrate import Certainty
from synapse.cli.commands.epochs import CUTTING
from synapse.cli.options import with_flags
from synapse.errors import needs_extra

Data = Annotated[
    list[Path], Argument(help="Trial files, recordings, a folder of them, or a data set.")
]
TRAINING = {
    "encoder": Annotated[
        str | None,
        Option(
            help="templates, eegnet, channelnet, module:Class, or the folder of a Thought2Text "
            "checkpoint, which stays frozen. [default: auto: templates for a few classes, unless "
            "a flag of networks such as --epochs is given, and else eegnet]"
        ),
    ],
    "loss": Annotated[
        str | None, Option(help="The refiner's: contrastive, focal or bce. [default: contrastive]")
    ],
    "text_model": Annotated[
        str | None,
        Option(help="Embeds words and captions for a network. [default: all-MiniLM-L6-v2]"),
    ],
    "image_model": Annotated[
        str | None, Option(help="Embeds the images shown. [default: CLIP ViT-B/32]")
    ],
    "image_vectors": Annotated[
        Path | None, Option(help="NPZ of `stimulus` and `vector` for the encoder to align to.")
    ],
    "min_count": Annotated[
        int | None, Option(help="Captions that a vocabulary word must be in. [default: 1]")
    ],
    "epochs": Annotated[int | None, Option(help="At most, for each stage. [default: 50]")],
    "patience": Annotated[
        int | None, Option(help="Stop after this many epochs without gain. [default: 8]")
    ],
    "batch_size": Annotated[
        int | None, Option(help="On each device. [default: 128; for channelnet 16]")
    ],
    "learning_rate": Annotated[
        float | None, Option(help="The encoder's. [default: 0.003; for channelnet 2e-5]")
    ],
    "refiner_learning_rate": Annotated[float | None, Option(help="[default: 0.001]")],
    "seed": Annotated[int | None, Option(help="[default: 0]")],
    "accelerator": Annotated[
        str | None, Option(help="cpu, cuda or mps. [default: a GPU if there is one]")
    ],
    "precision": Annotated[
        str | None, Option(help="32-true, bf16-mixed or 16-mixed. [default: 32-true]")
    ],
    "devices": Annotated[int | None, Option(help="GPUs or processes a node. [default: 1]")],
    "nodes": Annotated[int | None, Option(help="Machines. [default: 1]")],
}


@with_flags("cutting", CUTTING)
@with_flags("training", TRAINING)
def train(
    training: dict[str, Any],
    cutting: dict[str, Any],
    trials: Data,
    output: Annotated[Path, Option("--output", "-o", help="The folder of the front end.")],
    overwrite: Annotated[
        bool | None, Option("--overwrite", help="Replace one made from other data or settings.")
    ] = None,
    certainty: Certainty = None,
) -> None:
    """Train an encoder and a refiner from EEG, or a refiner from latents.

    Run the same command again to resume after a stop.
    """
    from synapse.inputs import load_training_trials

    with needs_extra("frontend"):
        data, preparation = load_training_trials(trials, "train+val", **cutting)

        from synapse.frontend.settings import FrontendSettings
        from synapse.frontend.train import train_frontend

        settings = FrontendSettings.load(overwrite=overwrite, **training)
        train_frontend(data, output, settings, preparation, certainty=certainty)
