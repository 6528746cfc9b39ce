"""Unit vectors of texts and images, from a Hugging Face model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
import transformers

from synapse.errors import InputError
from synapse_common.progress import progress

T = TypeVar("T")
_BATCH = 64


def embed_texts(texts: Sequence[str], model_name: str) -> np.ndarray:
    """(texts, d): the text projection of a CLIP-like model, else the mean of the token states."""
    model = load_model(model_name)
    tokenizer = load_pretrained(transformers.AutoTokenizer, model_name)
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", 512)
    longest = min(tokenizer.model_max_length, positions)

    def embed(batch: Sequence[str]) -> Any:
        tokens = tokenizer(
            list(batch), padding=True, truncation=True, max_length=longest, return_tensors="pt"
        ).to(model.device)
        if hasattr(model, "get_text_features"):
            return model.get_text_features(**tokens).pooler_output
        return (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)

    # Texts of like length share a batch, which saves padding.
    distinct = sorted(dict.fromkeys(texts), key=len)
    rows = {text: row for row, text in enumerate(distinct)}
    return _in_batches("Embedding texts", distinct, embed)[[rows[text] for text in texts]]


def embed_images(paths: Sequence[Path], model_name: str) -> np.ndarray:
    """(images, d): the image projection of a CLIP-like model, else the pooled output."""
    from PIL import Image

    model = load_model(model_name)
    processor = load_pretrained(transformers.AutoImageProcessor, model_name)
    encode = getattr(model, "get_image_features", model)

    def embed(batch: Sequence[Path]) -> Any:
        pixels = processor([Image.open(path).convert("RGB") for path in batch], return_tensors="pt")
        return encode(**pixels.to(model.device)).pooler_output.flatten(1)

    rows = {path: row for row, path in enumerate(dict.fromkeys(paths))}
    return _in_batches("Embedding images", list(rows), embed)[[rows[path] for path in paths]]


@torch.no_grad()
def _in_batches(task: str, items: Sequence[T], embed: Callable[[Sequence[T]], Any]) -> np.ndarray:
    starts = progress(task, range(0, len(items), _BATCH), unit="batch")
    vectors = torch.cat([embed(items[start : start + _BATCH]).cpu() for start in starts])
    return torch.nn.functional.normalize(vectors.float()).numpy()


def load_model(name: str) -> Any:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return load_pretrained(transformers.AutoModel, name).to(device).eval()


def load_pretrained(loader: Any, name: str) -> Any:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        return loader.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {name}: {str(error).strip().splitlines()[0].rstrip('.')}. "
            "Name a Hugging Face model that this machine can reach, or a folder that holds one."
        ) from error
