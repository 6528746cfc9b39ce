"""Region features from a Hugging Face vision backbone, cached image by image."""

import hashlib
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

from synapse.errors import InputError
from synapse.learning.checkpoints import fingerprint
from synapse.symbol.data.sources import cache_entry, cache_folder, model_stamp
from synapse_common.progress import progress

GRID = 4  # an image is one region for the whole, and GRID x GRID for its parts
SIDE = 224
_BATCH = 16


def open_image(path: Path) -> Image.Image | None:
    """The upright picture, or None if the file is not one."""
    try:
        with Image.open(path) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


class RegionExtractor:
    """Loads the backbone only when an image is not in the cache."""

    def __init__(self, backbone: str) -> None:
        self._name = backbone
        layout = fingerprint(model_stamp(backbone), GRID, SIDE)
        self._folder = cache_folder() / "regions" / layout

    def read(self, files: Sequence[Path]) -> list[np.ndarray | None]:
        """For each file its (regions, features) in float16, or None where it is unreadable."""
        found: list[np.ndarray | None] = []
        with progress("Extracting regions", total=len(files), unit=" images") as bar:
            for start in range(0, len(files), _BATCH):
                entries = {file: self._entry(file) for file in files[start : start + _BATCH]}
                self._fill({e: file for file, e in entries.items() if e and not e.exists()})
                for entry in map(entries.get, files[start : start + _BATCH]):
                    found.append(np.load(entry) if entry and entry.exists() else None)
                    bar.update()
        return found

    def _entry(self, file: Path) -> Path | None:
        try:
            return self._folder / f"{hashlib.sha256(file.read_bytes()).hexdigest()}.npy"
        except OSError:
            return None

    def _fill(self, files: dict[Path, Path]) -> None:
        squares = {
            entry: image.resize((SIDE, SIDE), Image.Resampling.BICUBIC)
            for entry, file in files.items()
            if (image := open_image(file))
        }
        if squares:
            for entry, regions in zip(squares, self._extract([*squares.values()]), strict=True):
                with cache_entry(entry) as scratch:
                    np.save(scratch, regions)

    @torch.inference_mode()
    def _extract(self, images: list[Image.Image]) -> np.ndarray:
        processor, model = self._backbone
        batch = processor(images, do_resize=False, do_center_crop=False, return_tensors="pt")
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
