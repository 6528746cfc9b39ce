"""Images with their captions: one split of a data set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from synapse.errors import InputError
from synapse.learning.checkpoints import fingerprint
from synapse.symbol.data.sources import file_stamps
from synapse.symbol.recipes import Recipe
from synapse_common.messages import say

_SAMPLED_IMAGES = 256


@dataclass(frozen=True, eq=False)
class Pairs:
    """An image and a caption match when they have the same name.

    Several images share a name when they are latents of one stimulus.
    """

    names: list[str]  # of each image
    captions: list[str]
    caption_names: list[str]
    rows: np.ndarray  # (images,): where each image is in `features` and in `files`
    features: np.ndarray | None = None  # (rows, regions, features), perhaps memory-mapped
    files: Sequence[Path] = ()

    @classmethod
    def of_images(
        cls, names: list[str], features: np.ndarray | None = None, files: Sequence[Path] = ()
    ) -> Self:
        """Images without captions, such as queries."""
        return cls(names, [], [], np.arange(len(names)), features, files)

    def regions(self, images: Sequence[int] | np.ndarray) -> np.ndarray:
        """(len(images), regions, features), as stored."""
        assert self.features is not None, "extract the features first"
        regions: np.ndarray = self.features[self.rows[images]]
        return regions

    def tensor(self, images: Sequence[int] | np.ndarray) -> Tensor:
        """`regions` in float32, checked."""
        regions = torch.from_numpy(self.regions(images)).float()
        if len(broken := regions.sum((1, 2)).isfinite().logical_not().nonzero()):
            name = self.names[images[int(broken[0])]]
            raise InputError(f"The features of {name} hold NaN or infinity. Extract them again.")
        return regions

    def keeping(self, names: Collection[str]) -> Self:
        """Only the images and captions with these names."""
        images = [at for at, name in enumerate(self.names) if name in names]
        captions = [at for at, name in enumerate(self.caption_names) if name in names]
        return replace(
            self,
            names=[self.names[at] for at in images],
            rows=self.rows[images],
            captions=[self.captions[at] for at in captions],
            caption_names=[self.caption_names[at] for at in captions],
        )

    def extracted(self, recipe: Recipe) -> Self:
        """With features, which come from the backbone for pictures. Unreadable ones drop out."""
        if self.features is not None:
            return self
        from synapse.symbol.data.images import RegionExtractor
        from synapse.symbol.data.pretrained import ImageTextModel

        files = [self.files[row] for row in self.rows]
        extractor = ImageTextModel if recipe.is_pretrained else RegionExtractor
        found = extractor(recipe.backbone).read(files)
        readable = [at for at, regions in enumerate(found) if regions is not None]
        if not readable:
            raise InputError(f"No image can be read, {files[0]} for one. {_advice(files)}")
        return replace(
            self.keeping({self.names[at] for at in readable}),
            rows=np.arange(len(readable)),
            features=np.stack([regions for regions in found if regions is not None]),
            files=[files[at] for at in readable],
        )

    @cached_property
    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        """A number from 0 for the name of each image, and of each caption."""
        number = {name: at for at, name in enumerate(dict.fromkeys(self.names))}
        images = np.array([number[name] for name in self.names])
        return images, np.array([number[name] for name in self.caption_names])

    @cached_property
    def latent_names(self) -> list[str]:
        """Names by content for images of one region, since a trial may state no stimulus."""
        if self.features is None or self.features.shape[1] > 1:
            return []
        return [f"the latent {fingerprint(self.features[row])}" for row in self.rows]

    def fingerprint(self) -> str:
        """Names the content. Features too large for memory are sampled."""
        if self.features is None:
            images: object = file_stamps(self.files[row] for row in self.rows)
        elif isinstance(self.features, np.memmap):
            images = self.regions(spread(len(self.names), _SAMPLED_IMAGES))
        else:
            images = fingerprint(self.features, self.rows)
        return fingerprint(self.names, self.captions, self.caption_names, images)


def say_lost(pairs: Pairs, extracted: Pairs, what: str) -> None:
    if lost := sorted(set(pairs.names) - set(extracted.names)):
        say(f"Skipped unreadable {what}: {len(lost):,}, such as {lost[0]}. {_advice(lost)}")


def _advice(unreadable: Sequence[str | Path]) -> str:
    from_a_phone = any(str(name).lower().endswith((".heic", ".heif")) for name in unreadable)
    return "Convert HEIC pictures to JPEG." if from_a_phone else "Check the files."


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spread numbers below `count`."""
    return np.linspace(0, count, min(count, most), endpoint=False).astype(np.intp)
