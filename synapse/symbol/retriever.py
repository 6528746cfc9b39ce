"""A SYMBOL model at inference. A sample's vector depends on it and on training samples alone."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from synapse.errors import InputError, StoreError
from synapse.keywords.text import words
from synapse.learning.checkpoints import fingerprint, load_checkpoint
from synapse.learning.training import arrays_of
from synapse.records import Exemplar
from synapse.symbol.data.pairs import Pairs, spread
from synapse.symbol.data.pretrained import ImageTextModel
from synapse.symbol.data.sources import model_stamp
from synapse.symbol.data.tokens import FrozenText, Tokenised, Tokens, WordList
from synapse.symbol.network.model import Embedding, Sizes, Symbol
from synapse.symbol.recall import Protocol, Ranks
from synapse.symbol.recipes import Recipe
from synapse_common.progress import progress
from synapse_ingest.captions.cooccurrence import find_mentions

KIND = "SYMBOL model"
BATCH = 256
_HUB_NEIGHBOURS = 16

Tokenizer = WordList | FrozenText | ImageTextModel


class Memory(NamedTuple):
    """What inference keeps of the training set."""

    images: Tensor  # (n, d), fused
    captions: Tensor  # (n, d), fused, each with its own concepts as its prior
    labels: Tensor  # (n, q): the concepts of those captions
    names: Tensor  # a digest of the name of every training image


class Texts(NamedTuple):
    """Captions made ready for the model."""

    tokens: Tokenised
    labels: Tensor  # (captions, q): the concepts that each one names


class Vectors(NamedTuple):
    """Images or captions, embedded."""

    fused: np.ndarray  # (n, d), unit length
    attention: np.ndarray  # (n, q)
    hubness: np.ndarray  # (n,), within -1 and 1: what a candidate loses for being near everything

    def as_candidates(self) -> np.ndarray:
        """Unit vectors (n, d + 2) for an index by cosine.

        The cosine with `as_queries` is half the score: that of the fused vectors, less the
        candidate's hubness. The last column only evens out the lengths.
        """
        rest = np.sqrt(np.maximum(1 - self.hubness**2, 0))
        return _unit([self.fused, -self.hubness, rest])

    def as_queries(self) -> np.ndarray:
        ones = np.ones_like(self.hubness)
        return _unit([self.fused, ones, 0 * ones])


def _unit(columns: list[np.ndarray]) -> np.ndarray:
    return np.asarray(np.column_stack(columns) / math.sqrt(2))


def as_scores(found: list[Exemplar]) -> list[Exemplar]:
    """Turn the cosines that an index of `Vectors.as_candidates` gives back into scores."""
    return [{**hit, "score": hit["score"] and 2 * hit["score"]} for hit in found]


@dataclass(frozen=True, eq=False)
class Retriever:
    """The network with its tokenizer, its concepts and its memory of training samples."""

    model: Symbol
    tokenizer: Tokenizer
    concepts: list[str]
    memory: Memory | None = None
    version: str = ""  # changes with the weights or settings on disk

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The model that `synapse symbol train` wrote, on a GPU if there is one."""
        config, arrays = load_checkpoint(Path(folder), KIND)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        tensors = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
        try:
            recipe = Recipe(**config.get("kept", config["recipe"]))
            memory = Memory(*(tensors.pop(f"memory.{name}") for name in Memory._fields))
            model = Symbol(recipe, Sizes(*config["sizes"])).to(device).eval()
            model.load_state_dict(tensors)
            known, concepts = config["words"], config["concepts"]
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise StoreError(f"The model in {folder} is damaged. Train it again.") from error
        tokenizer = WordList(known) if known else frozen_tokenizer(recipe)
        return cls(model, tokenizer, concepts, memory, fingerprint(config))

    @classmethod
    def zero_shot(cls, backbone: str) -> Self:
        """An image-text model as it comes: the score is the cosine of its own vectors."""
        recipe = Recipe.model_construct(backbone=backbone, encoders="pretrained", consensus=False)
        size = (towers := ImageTextModel(backbone)).size()
        nothing = torch.zeros(1, size)
        memory = Memory(nothing, nothing, torch.zeros(1, 0).bool(), torch.zeros(0).long())
        model = Symbol(recipe, Sizes(size, size, 0, 0)).eval()
        return cls(model, towers, [], memory, fingerprint(model_stamp(backbone)))

    def baseline(self) -> Self | None:
        """The zero-shot model that this one started from, if it started from one."""
        return self.zero_shot(self.recipe.backbone) if self.recipe.is_pretrained else None

    def checkpoint(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The config and arrays that `load` reads."""
        known = self.tokenizer.words if isinstance(self.tokenizer, WordList) else []
        memory = {f"memory.{k}": v.cpu().numpy() for k, v in self._memory._asdict().items()}
        config = {"sizes": self.model.sizes, "concepts": self.concepts, "words": known}
        return config, arrays_of(self.model) | memory

    @property
    def recipe(self) -> Recipe:
        return self.model.recipe

    def prepare(self, captions: Sequence[str]) -> Texts:
        labels = np.zeros((len(captions), len(self.concepts)), bool)
        labels[*find_mentions(map(words, captions), self.concepts)] = True
        return Texts(self.tokenizer(captions), torch.from_numpy(labels))

    @torch.no_grad()
    def remembering(self, train: Pairs, texts: Texts) -> Self:
        """With a memory of evenly spread training samples, as the weights now embed them."""
        recipe, concepts = self.recipe, self.model.concepts()
        uses_captions = recipe.hubness or (recipe.consensus and recipe.alpha and recipe.neighbours)
        images = spread(len(train.names), recipe.memory if recipe.hubness else 1)
        captions = spread(len(train.captions), recipe.memory if uses_captions else 1)
        fused = [
            self.model.fuse_texts(instance, concepts, labels).fused
            for instance, labels in self._texts(texts, captions, BATCH)
        ]
        memory = Memory(
            torch.cat([embedding.fused for embedding in self._images(train, images, BATCH)]),
            torch.cat(fused),
            texts.labels[captions].to(concepts.device),
            torch.from_numpy(_digests({*train.names, *train.latent_names})).sort().values,
        )
        return replace(self, memory=memory)

    @torch.no_grad()
    def embed_images(self, pairs: Pairs, batch_size: int = BATCH) -> Vectors:
        """The images of `pairs`, whose features must be extracted."""
        embeddings = self._images(pairs, np.arange(len(pairs.names)), batch_size)
        return self._vectors(embeddings, self._memory.captions)

    @torch.no_grad()
    def embed_texts(self, texts: Texts, batch_size: int = BATCH) -> Vectors:
        """A caption's prior is its own concepts and those of its k nearest training captions."""
        model, memory, concepts = self.model, self._memory, self.model.concepts()
        neighbours = min(self.recipe.neighbours, len(memory.captions))

        def embed(instance: Tensor, labels: Tensor) -> Embedding:
            if self.recipe.consensus and self.recipe.alpha:
                own = model.fuse_texts(instance, concepts, labels).fused
                nearest = (own @ memory.captions.T).topk(neighbours).indices
                labels = labels | memory.labels[nearest].any(1)
            return model.fuse_texts(instance, concepts, labels)

        batches = self._texts(texts, np.arange(len(texts.labels)), batch_size)
        return self._vectors((embed(*batch) for batch in batches), memory.images)

    def rank(
        self,
        pairs: Pairs,
        texts: Texts | None = None,
        protocol: Protocol = "all",
        batch_size: int = BATCH,
    ) -> Ranks:
        """Where each image and caption of `pairs` finds its match."""
        images = self.embed_images(pairs, batch_size)
        captions = self.embed_texts(texts or self.prepare(pairs.captions), batch_size)
        # Both sides lose their hubness: a query's own is a constant, which changes no order.
        ones = np.ones((len(images.fused) + len(captions.fused), 1), np.float32)
        left = np.column_stack([images.fused, -images.hubness, ones[: len(images.fused)]])
        right = np.column_stack([captions.fused, ones[len(images.fused) :], -captions.hubness])
        return Ranks.of(left, right, pairs.groups, protocol)

    def refuse_seen(self, names: Iterable[str], way_out: str) -> None:
        """Stop if the model was trained on an image with one of these names."""
        distinct = list(dict.fromkeys(names))
        seen = np.flatnonzero(np.isin(_digests(distinct), self._memory.names.cpu().numpy()))
        if len(seen):
            raise InputError(
                f"The SYMBOL model was trained on the captions of {distinct[seen[0]]}, "
                f"and they would leak into the result. {way_out}"
            )

    @property
    def _memory(self) -> Memory:
        assert self.memory is not None, "call `remembering` first"
        return self.memory

    def _images(self, pairs: Pairs, images: np.ndarray, size: int) -> Iterator[Embedding]:
        concepts, expected = self.model.concepts(), self.model.sizes.image_features
        for batch in _batches("Embedding images", images, size):
            regions = pairs.tensor(batch).to(concepts.device)
            if regions.shape[-1] != expected:
                raise InputError(
                    f"The model takes {expected} features a region, and this data has "
                    f"{regions.shape[-1]}. Use features of the kind that it was trained on."
                )
            yield self.model.fuse_images(self.model.encode_images(regions), concepts)

    def _texts(self, texts: Texts, rows: np.ndarray, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        device = self.model.feature_mean.device
        for batch in _batches("Embedding captions", rows, size):
            tokens = Tokens(*(part.to(device) for part in texts.tokens.batch(batch)))
            yield self.model.encode_texts(tokens), texts.labels[batch].to(device)

    def _vectors(self, embeddings: Iterable[Embedding], queries: Tensor) -> Vectors:
        """Hubness is the mean cosine with the nearest training samples of the other kind."""
        parts = []
        for fused, *_, attention in embeddings:
            nearest = (fused @ queries.T).topk(min(_HUB_NEIGHBOURS, len(queries))).values
            parts.append((fused, attention, self.recipe.hubness * nearest.mean(1)))
        return Vectors(
            *(torch.cat(part).float().cpu().numpy() for part in zip(*parts, strict=True))
        )


def frozen_tokenizer(recipe: Recipe) -> FrozenText | ImageTextModel:
    if recipe.is_pretrained:
        return ImageTextModel(recipe.backbone)
    return FrozenText(recipe.text_model)


def _batches(task: str, rows: np.ndarray, size: int) -> Iterable[np.ndarray]:
    return progress(task, np.split(rows, range(size, len(rows), size)), unit="batch", leave=False)


def _digests(names: Iterable[str]) -> np.ndarray:
    digests = b"".join(hashlib.sha256(name.encode()).digest()[:8] for name in names)
    return np.frombuffer(digests, "<i8").copy()
