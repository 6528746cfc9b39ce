"""Unit vectors of pictures and captions from an image-text model, such as SigLIP or CLIP."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from synapse.learning.checkpoints import fingerprint
from synapse.learning.embeddings import Embed, image_tower, text_tower
from synapse.symbol.data.cache import cached
from synapse.symbol.data.images import of_readable
from synapse.symbol.data.sources import cache_folder, model_stamp
from synapse.symbol.data.tokens import Tokenised

_PICTURES, _CAPTIONS = 8, 32  # in a batch


class ImageTextModel:
    """Loads a tower only for what is not in the cache. Vectors are in float16."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._folder = cache_folder() / "vectors" / fingerprint(model_stamp(name))

    def __call__(self, captions: Sequence[str], cache: bool = True) -> Tokenised:
        """Each caption as a single token, which is its vector. All are cached."""
        # Such models learn from alt texts, which seldom end in a full stop.
        texts = [" ".join(caption.split()).rstrip(" .") for caption in captions]
        found = cached("Encoding captions", self._folder, texts, self._embed_texts, _CAPTIONS)
        vectors = np.stack(cast(list[np.ndarray], found))
        return Tokenised(vectors, np.arange(len(texts)), np.ones(len(texts), int))

    def read(self, files: Sequence[Path]) -> list[np.ndarray | None]:
        """For each file its vector as a single region (1, d), or None where it is unreadable."""
        self.size()  # a model that cannot embed text is refused before the long part
        embed = of_readable(lambda pictures: _vectors(self._image_tower, pictures)[:, None])
        return cached("Encoding pictures", self._folder / "pictures", files, embed, _PICTURES)

    def size(self) -> int:
        return int(self(["a picture"]).values.shape[1])

    def _embed_texts(self, texts: list[str]) -> list[np.ndarray]:
        return list(_vectors(self._text_tower, texts))

    @cached_property
    def _text_tower(self) -> Embed:
        return text_tower(self._name, _precision())

    @cached_property
    def _image_tower(self) -> Embed:
        return image_tower(self._name, _precision())


@torch.inference_mode()
def _vectors(tower: Embed, batch: Sequence[Any]) -> np.ndarray:
    return torch.nn.functional.normalize(tower(batch).float()).half().cpu().numpy()


def _precision() -> str:
    """bfloat16 is about three times as fast on a CPU that has it, and slower on any other."""
    is_native = torch.cpu._is_avx512_bf16_supported() and not torch.cuda.is_available()
    return "bfloat16" if is_native else "float32"
