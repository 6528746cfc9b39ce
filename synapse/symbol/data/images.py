"""Region features from a Hugging Face vision backbone, cached image by image."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from synapse.errors import InputError
from synapse.learning.checkpoints import fingerprint
from synapse.symbol.data.cache import Extract, cached
from synapse.symbol.data.sources import cache_folder, model_stamp
from synapse_common.pictures import picture_at

GRID = 4  # an image is one region for the whole, and GRID x GRID for its parts
SIDE = 224
_BATCH = 8


def open_image(path: Path) -> Image.Image | None:
    """The upright picture, or None if the file is not one."""
    try:
        return picture_at(path)
    except InputError:
        return None


def of_readable(extract: Callable[[list[Image.Image]], np.ndarray]) -> Extract[Path]:
    """`extract` for files, which gives None for each that is not a picture."""

    def of_files(files: list[Path]) -> list[np.ndarray | None]:
        opened = [open_image(file) for file in files]
        pictures = [picture for picture in opened if picture]
        rows = iter(extract(pictures) if pictures else ())
        return [next(rows) if picture else None for picture in opened]

    return of_files


class RegionExtractor:
    """Loads the backbone only when an image is not in the cache."""

    def __init__(self, backbone: str) -> None:
        self._name = backbone
        layout = fingerprint(model_stamp(backbone), GRID, SIDE)
        self._folder = cache_folder() / "regions" / layout

    def read(self, files: Sequence[Path]) -> list[np.ndarray | None]:
        """For each file its (regions, features) in float16, or None where it is unreadable."""
        return cached("Extracting regions", self._folder, files, of_readable(self._extract), _BATCH)

    @torch.inference_mode()
    def _extract(self, images: list[Image.Image]) -> np.ndarray:
        processor, model = self._backbone
        squares = [image.resize((SIDE, SIDE), Image.Resampling.BICUBIC) for image in images]
        batch = processor(squares, do_resize=False, do_center_crop=False, return_tensors="pt")
        try:
            output = model(batch.pixel_values.to(model.device), output_hidden_states=True)
        except (ValueError, RuntimeError, TypeError) as error:
            raise InputError(
                f"{self._name} cannot serve as a backbone for {SIDE} x {SIDE} images "
                f"({str(error).splitlines()[0]}). Try facebook/dinov2-small."
            ) from error
        return _regions(output.hidden_states[-1]).half().cpu().numpy()

    @cached_property
    def _backbone(self) -> tuple[Any, Any]:
        from transformers import AutoImageProcessor

        from synapse.learning.embeddings import load_model, load_pretrained

        model = load_model(self._name)
        return load_pretrained(AutoImageProcessor, self._name), getattr(
            model, "vision_model", model
        )


def _regions(layer: Tensor) -> Tensor:
    """A transformer's (n, tokens, c) or a convolution's (n, c, h, w) as (n, 1 + GRID^2, c)."""
    tokens = layer.flatten(2).mT if layer.ndim == 4 else layer
    tokens = functional.layer_norm(tokens, tokens.shape[-1:])
    side = math.isqrt(tokens.shape[1])
    has_class_token = tokens.shape[1] > side * side
    whole = tokens[:, :1] if has_class_token else tokens.mean(1, keepdim=True)
    patches = tokens[:, -side * side :].mT.reshape(len(tokens), -1, side, side)
    return torch.cat([whole, functional.adaptive_avg_pool2d(patches, GRID).flatten(2).mT], dim=1)
