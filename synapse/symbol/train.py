"""Training SYMBOL on the shared Lightning loop, keeping the epoch with the best dev recall."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import TensorDataset

from synapse.errors import InputError
from synapse.learning.checkpoints import fingerprint
from synapse.learning.training import SCORE, Training
from synapse.symbol.data.batches import Batch, Batches
from synapse.symbol.data.concepts import build_graph
from synapse.symbol.data.pairs import Pairs, spread
from synapse.symbol.data.sources import file_stamps
from synapse.symbol.data.tokens import WordList, read_word_vectors
from synapse.symbol.network.consensus_branch import normalise_adjacency
from synapse.symbol.network.encoders import Adapter, RecurrentText, TokenHead
from synapse.symbol.network.losses import total_loss
from synapse.symbol.network.model import Sizes, Symbol
from synapse.symbol.recipes import Recipe
from synapse.symbol.retriever import KIND, Retriever, Tokenizer, frozen_tokenizer
from synapse_common.messages import warn

_CLIP = 2.0
_WORD_FEATURES = 300  # with no word vectors
_SAMPLE = 512  # images or captions that feature statistics come from
_WARM_UP = 0.1


def train_symbol(train: Pairs, dev: Pairs, folder: Path, recipe: Recipe) -> Retriever:
    """Train into `folder`, or resume there, or load what the same call has already finished."""
    if len(set(train.names)) < 2:
        raise InputError("Training needs at least two images with captions. Add more.")
    if shared := set(train.names) & set(dev.names):
        raise InputError(f"{min(shared)} is in both train and dev. Keep each in one split.")
    vectors = file_stamps([recipe.word_vectors] if recipe.word_vectors else [])
    data = fingerprint(train.fingerprint(), dev.fingerprint(), [size for _, size, _ in vectors])
    run = Training(folder, KIND, recipe, {"data": data})
    if run.finished:
        return Retriever.load(folder)
    retriever = untrained(train, recipe)
    texts, dev_texts = retriever.prepare(train.captions), retriever.prepare(dev.captions)
    module = _Module(
        retriever.model,
        lambda: retriever.remembering(train, texts).rank(dev, dev_texts).mean_recall(),
    )
    batches = Batches(train, texts, by_image=recipe.batch_of == "images")
    if any(True for _ in module.parameters()):
        score = run.fit(module, batches, TensorDataset(torch.zeros(1)), clip=_CLIP)
    else:
        score = module.dev_recall()
    retriever = retriever.remembering(train, texts)
    report: dict[str, Any] = {"dev_mean_recall": score, "history": module.history}
    if baseline := retriever.baseline():
        report["zero_shot_dev_mean_recall"] = start = baseline.rank(dev).mean_recall()
        if score <= start:
            run.say("No epoch did better on the dev split than zero-shot, so zero-shot is kept.")
            retriever = replace(baseline, version="")
            report |= {"dev_mean_recall": start, "kept": baseline.recipe.model_dump(mode="json")}
    config, arrays = retriever.checkpoint()
    run.save(report | config, arrays)
    return Retriever.load(folder) if run.is_main else retriever


def untrained(train: Pairs, recipe: Recipe) -> Retriever:
    """A new model whose concepts, graph, words and feature statistics come from `train` alone."""
    graph = build_graph(train.captions, recipe.concepts)
    concepts = list(graph.concepts)
    tokenizer, known, vectors = _words(train.captions, concepts, recipe)
    features = len(next(iter(vectors.values()))) if vectors else _WORD_FEATURES
    regions = train.tensor(spread(len(train.names), _SAMPLE)).flatten(0, 1)
    model = Symbol(recipe, Sizes(regions.shape[1], features, len(known), len(concepts)))
    if not recipe.is_pretrained:
        deviation = regions.std(0)
        model.feature_mean = regions.mean(0)
        # A feature that is nearly constant in the sample must not be blown up.
        model.feature_scale = 1 / deviation.clamp(min=0.1 * float(deviation.mean()) or 1)
    elif regions.shape[1] != features:
        raise InputError(
            f"These features have size {regions.shape[1]}, and the vectors of {recipe.backbone} "
            f"have size {features}. Use --recipe frozen."
        )
    if isinstance(model.text_encoder, RecurrentText):
        _fill(model.text_encoder.embed.weight.data, known, vectors)
    if isinstance(model.text_encoder, TokenHead):
        states = tokenizer(train.captions).batch(spread(len(train.captions), _SAMPLE)).values
        model.text_encoder.scale = 1 / states.float().std()
    if isinstance(model.text_encoder, Adapter) and isinstance(model.image_encoder, Adapter):
        captions = [train.captions[at] for at in spread(len(train.captions), _SAMPLE)]
        model.text_encoder.mean = torch.from_numpy(tokenizer(captions).values).float().mean(0)
        model.image_encoder.mean = torch.nn.functional.normalize(regions).mean(0)
    if model.branch:
        _fill(model.branch.word_vectors.normal_(std=features**-0.5), concepts, vectors)
        if recipe.graph != "none":
            adjacency = graph.adjacency(scaled=recipe.graph == "scaled")
            model.branch.graph = torch.from_numpy(normalise_adjacency(adjacency))
    return Retriever(model, tokenizer, concepts)


def batch_loss(model: Symbol, batch: Batch) -> Tensor:
    """Equations 4 to 14 on one batch."""
    concepts = model.concepts()
    images = model.fuse_images(model.encode_images(batch.regions), concepts)
    texts = model.fuse_texts(model.encode_texts(batch.tokens), concepts, batch.labels)
    return total_loss(model.recipe, images, texts, batch.owner, batch.matches)


def optimiser_for(model: Symbol) -> torch.optim.Optimizer:
    """Adam, as in the paper, when there is no weight decay."""
    rate, decay = model.recipe.learning_rate, model.recipe.weight_decay
    return torch.optim.AdamW(model.parameters(), rate, weight_decay=decay, fused=True)


def _words(
    captions: list[str], concepts: list[str], recipe: Recipe
) -> tuple[Tokenizer, list[str], dict[str, np.ndarray]]:
    """The tokenizer, the words that it numbers, and vectors for those and for the concepts."""
    if recipe.encoders != "paper":
        if recipe.word_vectors:
            raise InputError("Word vectors serve only the paper's encoders. Add --recipe paper.")
        frozen = frozen_tokenizer(recipe)
        tokens = frozen(concepts, cache=True)
        means = np.stack([tokens.batch([at]).values.float().mean(0) for at in range(len(concepts))])
        return frozen, [], dict(zip(concepts, means - means.mean(axis=0), strict=True))
    listed = WordList.of(captions)
    if recipe.word_vectors is None:
        warn("No --word-vectors, so words start from random vectors.")
        return listed, listed.words, {}
    return listed, listed.words, read_word_vectors(recipe.word_vectors, {*listed.words, *concepts})


def _fill(table: Tensor, names: list[str], vectors: dict[str, np.ndarray]) -> None:
    for row, name in enumerate(names):
        if name in vectors:
            table[row] = torch.from_numpy(vectors[name])


class _Module(lightning.LightningModule):
    def __init__(self, model: Symbol, dev_recall: Callable[[], float]) -> None:
        super().__init__()
        self.model, self.dev_recall = model, dev_recall
        self.history: list[dict[str, float]] = []  # CPU seconds add up, and leave validation out

    def on_train_epoch_start(self) -> None:
        self._began = time.process_time()

    def training_step(self, batch: Batch) -> Tensor:
        return batch_loss(self.model, batch)

    def validation_step(self, _: Any) -> None:
        """Recall is a figure of the whole split, so the loop is given one row to validate."""
        earlier = self.history[-1]["cpu_seconds"] if self.history else 0
        seconds = earlier + time.process_time() - self._began
        with torch.autocast(self.device.type, enabled=False):
            recall = self.dev_recall()
        self.history.append({"cpu_seconds": seconds, "dev_mean_recall": recall})
        self.log(SCORE, recall, batch_size=1)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]

    def configure_optimizers(self) -> Any:
        steps, schedule = self.trainer.estimated_stepping_batches, self.model.recipe.schedule

        def share(step: int) -> float:
            if schedule == "step":
                return 1.0 if step < steps / 2 else 0.1
            rise = (step + 1) / (_WARM_UP * steps)
            return min(rise, (1 + math.cos(math.pi * step / steps)) / 2)

        optimiser = optimiser_for(self.model)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, share)
        return [optimiser], [{"scheduler": scheduler, "interval": "step"}]
