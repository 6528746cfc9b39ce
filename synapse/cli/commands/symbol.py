"""`synapse symbol`: image-text retrieval with a consensus graph."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer

from synapse.cli.options import Json
from synapse.errors import InputError, needs_extra

if TYPE_CHECKING:
    from synapse.symbol.recipes import Recipe

symbol = Typer(no_args_is_help=True, help="Train, score and search SYMBOL image-text models.")

Model = Annotated[Path, Argument(metavar="DIR", help="A folder written by `symbol train`.")]
Data = Annotated[
    Path, Argument(help="A precomp folder, a caption file, a folder or archive of images, trials.")
]
Output = Annotated[Path, Option("--output", "-o", help="The folder to write, or to resume in.")]
Images = Annotated[Path | None, Option(help="The pictures' folder, if not beside the captions.")]
Dev = Annotated[Path | None, Option(help="Trials to choose the best epoch on. [default: a tenth]")]
Preset = Annotated[str, Option("--recipe", help="recommended or paper.")]
Epochs = Annotated[int | None, Option(help="Passes over the data. [default: the recipe's]")]
Backbone = Annotated[str | None, Option(help="Vision model. [default: facebook/dinov2-small]")]
WordVectors = Annotated[Path | None, Option(help="A GloVe text file, for the paper's recipe.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change any setting; repeatable.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a model that is already there.")]
Split = Annotated[str, Option(help="train, dev, test or all.")]
Protocol = Annotated[
    Literal["all", "1k", "5k"],
    Option(case_sensitive=False, help="Rank the whole split, or as COCO's 1K folds or 5K set."),
]


@symbol.command()
def demo(output: Output = Path("symbol-demo")) -> None:
    """Train, score and search a small model on simulated data. Downloads nothing."""
    from synapse.symbol.data.planted import SETTINGS, write_planted

    data, model = output / "planted", output / "model"
    write_planted(data)
    train(data, model, preset="paper", changes=[f"{k}={v}" for k, v in SETTINGS.items()])
    print(f"\n$ synapse symbol evaluate {model} {data}")
    evaluate(model, data)
    print(f'\n$ synapse symbol search {model} {data} "a red dog on the beach" -k 3')
    search(model, data, ["a red dog on the beach"], count=3)


@symbol.command()
def train(
    data: Data,
    output: Output,
    preset: Preset = "recommended",
    images: Images = None,
    dev: Dev = None,
    epochs: Epochs = None,
    backbone: Backbone = None,
    word_vectors: WordVectors = None,
    changes: Changes = None,
    overwrite: Overwrite = False,
) -> None:
    """Train on the training split, and keep the epoch with the best dev recall."""
    with needs_extra("symbol"):
        from synapse.learning.checkpoints import read_manifest
        from synapse.symbol.data.datasets import Dataset
        from synapse.symbol.retriever import KIND
        from synapse.symbol.train import train_symbol

        flags = {"epochs": epochs, "backbone": backbone, "word_vectors": word_vectors}
        recipe = _recipe(preset, changes, overwrite=overwrite, **flags)
        training, validation = Dataset(data, images).for_training(recipe.backbone, dev)
        if train_symbol(training, validation, output, recipe).version:  # in the main process
            recall = read_manifest(output, KIND)["dev_mean_recall"]
            print(f"The model in {output} has mean recall {recall:.1f} on the dev split.")


@symbol.command()
def evaluate(
    model: Model,
    data: Data,
    split: Split = "test",
    protocol: Protocol = "all",
    images: Images = None,
    batch_size: Annotated[int, Option(min=1, help="It changes speed and memory only.")] = 256,
    as_json: Json = False,
) -> None:
    """Recall at 1, 5 and 10 in both directions, and their mean, with intervals."""
    with needs_extra("symbol"):
        from synapse.symbol.data.datasets import Dataset
        from synapse.symbol.retriever import Retriever
        from synapse.symbol.tables import recall_table

        retriever = Retriever.load(model)
        pairs = Dataset(data, images).load(split, retriever.recipe.backbone)
        if split.lower() not in ("train", "all"):
            retriever.refuse_seen(pairs.names, "Score held-out data, or say so with --split all.")
        summary = retriever.rank(pairs, protocol=protocol, batch_size=batch_size).summary()
    described = {**summary, "split": split, "protocol": protocol}
    print(json.dumps(described) if as_json else recall_table({split: summary}))


@symbol.command()
def search(
    model: Model,
    data: Data,
    text: Annotated[list[str] | None, Argument(help="Find the images that this describes.")] = None,
    image: Annotated[str | None, Option(help="Find captions for this picture instead.")] = None,
    count: Annotated[int, Option("--count", "-k", min=1, max=200, help="Matches to show.")] = 10,
    split: Annotated[str | None, Option(help="One split. [default: all; precomp: test]")] = None,
    images: Images = None,
    sheet: Annotated[Path | None, Option(help="Write a contact sheet: .png, .jpg or .pdf.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a sheet that SYNAPSE did not draw.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Search DATA by text or by image, and show the concepts behind each match."""
    if bool(text) == bool(image):
        raise InputError("Give either words to search for or --image FILE.")
    with needs_extra("symbol"):
        from synapse.settings import Settings
        from synapse.symbol.data.datasets import Dataset
        from synapse.symbol.retriever import Retriever
        from synapse.symbol.search import Gallery
        from synapse.symbol.sheet import write_sheet
        from synapse.symbol.tables import match_list

        retriever, dataset = Retriever.load(model), Dataset(data, images)
        gallery = Gallery(retriever, dataset.pairs(split or dataset.searched), Settings.load())
        query = image or " ".join(text or [])
        matches = (gallery.captions_for if image else gallery.images_for)(query, count)
    print(json.dumps(matches, ensure_ascii=False) if as_json else match_list(matches))
    if sheet:
        write_sheet(query, matches, sheet, overwrite=overwrite)
        print(f"Wrote {sheet}.", file=sys.stderr)


@symbol.command()
def ablate(
    data: Data,
    output: Output,
    variant: Annotated[list[str] | None, Option(help="Run only these. [default: all]")] = None,
    preset: Preset = "recommended",
    split: Split = "test",
    protocol: Protocol = "all",
    images: Images = None,
    epochs: Epochs = None,
    backbone: Backbone = None,
    word_vectors: WordVectors = None,
    changes: Changes = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train and score the paper's ablations, each against the full model."""
    with needs_extra("symbol"):
        from synapse.symbol.ablation import ablate_symbol, choose_variants
        from synapse.symbol.data.datasets import Dataset
        from synapse.symbol.tables import recall_table
        from synapse_common.outputs import ReportFolder

        folder = ReportFolder(output, "SYMBOL ablation", ["ablation.json"], overwrite=overwrite)
        variants = choose_variants(variant or [])
        flags = {"epochs": epochs, "backbone": backbone, "word_vectors": word_vectors}
        recipe = _recipe(preset, changes, overwrite=overwrite, **flags)
        dataset = Dataset(data, images)
        scored = "dev" if dataset.is_trials else split  # the file's other trials are trained on
        test = dataset.load(scored, recipe.backbone)
        training, dev = dataset.for_training(recipe.backbone)
        rows = dict(ablate_symbol(training, dev, test, output, recipe, variants, protocol))
    folder.write({"ablation.json": json.dumps(rows, indent=1).encode()})
    print(
        json.dumps(rows)
        if as_json
        else recall_table({f"full ({scored})": rows.pop("full"), **rows})
    )


def _recipe(preset: str, changes: list[str] | None, **flags: Any) -> "Recipe":
    from synapse.symbol.recipes import load_recipe

    given = {}
    for change in changes or []:
        name, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, such as width=512, not '{change}'.")
        given[name.strip().lower().replace("-", "_")] = value.strip()
    return load_recipe(preset, **given | {k: v for k, v in flags.items() if v is not None})
