"""`synapse symbol`: image-text retrieval with a consensus graph."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer

from synapse.cli.options import Json
from synapse.errors import InputError, needs_extra

if TYPE_CHECKING:
    from synapse.symbol.recipes import Recipe
    from synapse.symbol.retriever import Retriever

symbol = Typer(no_args_is_help=True, help="Train, score and search SYMBOL image-text models.")

_MODEL = "MODEL is a folder from `symbol train`. Without it, the backbone is used zero-shot."
Data = Annotated[
    Path, Argument(help="A precomp folder, a caption file, a folder or archive of images, trials.")
]
Output = Annotated[Path, Option("--output", "-o", help="The folder to write, or to resume in.")]
Images = Annotated[Path | None, Option(help="The pictures' folder, if not beside the captions.")]
Dev = Annotated[Path | None, Option(help="Trials to choose the best epoch on. [default: a tenth]")]
Preset = Annotated[str, Option("--recipe", help="recommended, pretrained, frozen or paper.")]
Epochs = Annotated[int | None, Option(help="Passes over the data. [default: the recipe's]")]
Backbone = Annotated[
    str | None, Option(help="An image-text or vision model. [default: the recipe's]")
]
ZeroShot = Annotated[
    str | None,
    Option("--backbone", help="The image-text model, with no MODEL. [default: SigLIP 2]"),
]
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
    evaluate([str(model), str(data)])
    print(f'\n$ synapse symbol search {model} {data} "a red dog on the beach" -k 3')
    search([str(model), str(data), "a red dog on the beach"], count=3)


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
        dataset = Dataset(data, images)
        recipe = _recipe(preset, dataset.has_pictures, changes, overwrite=overwrite, **flags)
        training, validation = dataset.for_training(recipe, dev)
        if train_symbol(training, validation, output, recipe).version:  # in the main process
            manifest = read_manifest(output, KIND)
            recall, start = manifest["dev_mean_recall"], manifest.get("zero_shot_dev_mean_recall")
            print(f"The model in {output} has mean recall {recall:.1f} on the dev split.")
            if start is not None:
                print(f"Zero-shot, {recipe.backbone} has {start:.1f}.")


@symbol.command()
def evaluate(
    arguments: Annotated[list[str], Argument(metavar="[MODEL] DATA", help=_MODEL)],
    split: Split = "test",
    protocol: Protocol = "all",
    images: Images = None,
    backbone: ZeroShot = None,
    batch_size: Annotated[int, Option(min=1, help="It changes speed and memory only.")] = 256,
    as_json: Json = False,
) -> None:
    """Recall at 1, 5 and 10 in both directions, and their mean, beside zero-shot."""
    if len(arguments) > 2:
        raise InputError(f"'{arguments[2]}' is one argument too many. Give MODEL and DATA.")
    model, data = Path(arguments[0]) if arguments[1:] else None, Path(arguments[-1])
    with needs_extra("symbol"):
        from synapse.symbol.data.datasets import Dataset
        from synapse.symbol.tables import recall_table

        if not model and _is_model(data):
            raise InputError(f"{data} is a model. Name the DATA to score after it.")
        dataset = Dataset(data, images)
        retriever = _retriever(model, backbone, dataset.has_pictures)
        pairs = dataset.load(split, retriever.recipe)
        if split.lower() not in ("train", "all"):
            retriever.refuse_seen(pairs.names, "Score held-out data, or say so with --split all.")
        ranks = retriever.rank(pairs, protocol=protocol, batch_size=batch_size)
        if model and (untrained := retriever.baseline()):
            start = untrained.rank(pairs, protocol=protocol, batch_size=batch_size)
            rows = {"zero-shot": start.summary(), split: ranks.beside(start)}
            summary = {**rows[split], "zero_shot": rows["zero-shot"]}
        else:
            summary = ranks.summary()
            rows = {split if model else f"zero-shot ({split})": summary}
    described = {**summary, "split": split, "protocol": protocol}
    print(json.dumps(described) if as_json else recall_table(rows))


@symbol.command()
def search(
    arguments: Annotated[list[str], Argument(metavar="[MODEL] DATA [WORDS]...", help=_MODEL)],
    image: Annotated[
        str | None, Option(help="Find captions for this picture or, with none, similar pictures.")
    ] = None,
    count: Annotated[int, Option("--count", "-k", min=1, max=200, help="Matches to show.")] = 10,
    split: Annotated[str | None, Option(help="One split. [default: all; precomp: test]")] = None,
    images: Images = None,
    backbone: ZeroShot = None,
    sheet: Annotated[Path | None, Option(help="Write a contact sheet: .png, .jpg or .pdf.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a sheet that SYNAPSE did not draw.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Search a folder of pictures, or any other DATA, by text or by image."""
    model, data, text = _search_arguments(arguments)
    if bool(text) == bool(image):
        raise InputError("Give either words to search for or --image FILE.")
    with needs_extra("symbol"):
        from synapse.settings import Settings
        from synapse.symbol.data.datasets import Dataset
        from synapse.symbol.data.galleries import everything_in
        from synapse.symbol.search import Gallery
        from synapse.symbol.sheet import write_sheet
        from synapse.symbol.tables import match_list

        pairs = Dataset(data, images).pairs(split) if split else everything_in(data, images)
        gallery = Gallery(_retriever(model, backbone, bool(pairs.files)), pairs, Settings.load())
        query = image or " ".join(text)
        matches = (gallery.matches_for if image else gallery.images_for)(query, count)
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
        flags = {"epochs": epochs, "backbone": backbone, "word_vectors": word_vectors}
        dataset = Dataset(data, images)
        recipe = _recipe(preset, dataset.has_pictures, changes, overwrite=overwrite, **flags)
        variants = choose_variants(variant or [], recipe)
        scored = "dev" if dataset.is_trials else split  # the file's other trials are trained on
        test = dataset.load(scored, recipe)
        training, dev = dataset.for_training(recipe)
        rows = dict(ablate_symbol(training, dev, test, output, recipe, variants, protocol))
    folder.write({"ablation.json": json.dumps(rows, indent=1).encode()})
    print(
        json.dumps(rows)
        if as_json
        else recall_table({f"full ({scored})": rows.pop("full"), **rows})
    )


def _is_model(folder: Path) -> bool:
    """Whether `symbol train` has written there, to the end or not."""
    with suppress(OSError):  # words may be too long for a path
        return (folder / "model.json").exists() or (folder / "model.resume").exists()
    return False


def _search_arguments(arguments: list[str]) -> tuple[Path | None, Path, list[str]]:
    """The model, if there is one, then the data and the words."""
    first, *rest = arguments
    if not _is_model(Path(first)):
        if rest[1:] and _is_model(Path(rest[0])):
            raise InputError(f"Name the model first: synapse symbol search {rest[0]} {first} ...")
        return None, Path(first), rest
    if not rest:
        raise InputError(f"{first} is a model. Name the DATA to search after it.")
    return Path(first), Path(rest[0]), rest[1:]


def _retriever(model: Path | None, backbone: str | None, has_pictures: bool) -> "Retriever":
    from synapse.symbol.recipes import Pretrained
    from synapse.symbol.retriever import Retriever

    if model and backbone:
        raise InputError(f"The model in {model} has its own backbone. Leave one of them out.")
    if model:
        return Retriever.load(model)
    if not has_pictures:
        raise InputError("This data holds features, not pictures. Name a trained model before it.")
    return Retriever.zero_shot(Pretrained.load(backbone=backbone).backbone)


def _recipe(preset: str, has_pictures: bool, changes: list[str] | None, **flags: Any) -> "Recipe":
    from synapse.symbol.recipes import load_recipe

    given = {}
    for change in changes or []:
        name, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, such as width=512, not '{change}'.")
        given[name.strip().lower().replace("-", "_")] = value.strip()
    given |= {name: value for name, value in flags.items() if value is not None}
    return load_recipe(preset, has_pictures, **given)
