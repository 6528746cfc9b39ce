"""Unit vectors of texts and images, from a model of Hugging Face or of OpenCLIP."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
import transformers

from synapse.errors import InputError, needs_extra
from synapse_common.pictures import picture_at
from synapse_common.progress import progress

T = TypeVar("T")
Embed = Callable[[Sequence[Any]], Any]

OPEN_CLIP = "open_clip:"
_BATCH = 64
_OPEN_CLIP_SOURCES = ("hf-hub:", "local-dir:")


def embed_texts(texts: Sequence[str], model_name: str) -> np.ndarray:
    """(texts, d): the text projection of a CLIP-like model, else the mean of the token states."""
    embed = text_tower(model_name)
    # Texts of like length share a batch, which saves padding.
    distinct = sorted(dict.fromkeys(texts), key=len)
    rows = {text: row for row, text in enumerate(distinct)}
    return _in_batches("Embedding texts", distinct, embed)[[rows[text] for text in texts]]


def embed_images(paths: Sequence[Path], model_name: str) -> np.ndarray:
    """(images, d): the image projection of a CLIP-like model, else the pooled output."""
    embed = image_tower(model_name)
    rows = {path: row for row, path in enumerate(dict.fromkeys(paths))}
    vectors = _in_batches("Embedding images", list(rows), lambda b: embed([*map(picture_at, b)]))
    return vectors[[rows[path] for path in paths]]


def text_tower(name: str, dtype: str = "auto") -> Embed:
    """Turns a batch of texts into a tensor. `dtype` is that of a Hugging Face model's weights."""
    if _is_open_clip(name):
        return _open_clip(name)[0]
    model = load_model(name, dtype)
    is_clip_like = hasattr(model, "get_text_features")
    if not is_clip_like and model.main_input_name != "input_ids":
        raise InputError(f"{name} cannot embed text. Name a model that can, such as a CLIP.")
    tokenizer = load_pretrained(transformers.AutoTokenizer, name)
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", 512)
    longest = min(tokenizer.model_max_length, positions)
    # SigLIP reads its vector at the last position, and was trained on padded, lower-cased text.
    is_siglip = model.config.model_type.startswith("siglip")

    def embed(batch: Sequence[str]) -> Any:
        tokens = tokenizer(
            [text.lower() if is_siglip else text for text in batch],
            padding="max_length" if is_siglip else True,
            truncation=True,
            max_length=longest,
            return_tensors="pt",
        ).to(model.device)
        if is_clip_like:
            return model.get_text_features(**tokens).pooler_output
        return (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)

    return embed


def image_tower(name: str, dtype: str = "auto") -> Embed:
    """As `text_tower`, for opened pictures."""
    if _is_open_clip(name):
        return _open_clip(name)[1]
    model = load_model(name, dtype)
    if not hasattr(model, "get_image_features") and model.main_input_name != "pixel_values":
        raise InputError(f"{name} cannot embed pictures. Name a model that can, such as a CLIP.")
    processor = load_pretrained(transformers.AutoImageProcessor, name)
    encode = getattr(model, "get_image_features", model)

    def embed(pictures: Sequence[Any]) -> Any:
        pixels = processor(pictures, return_tensors="pt")
        return encode(**pixels.to(model.device)).pooler_output.flatten(1)

    return embed


def has_both_towers(name: str) -> bool:
    """Whether the model embeds pictures and texts in one space. Its weights are not loaded."""
    if _is_open_clip(name):
        return True
    config = load_pretrained(transformers.AutoConfig, name)
    return {"text_config", "vision_config"} <= set(config.sub_configs)


def _is_open_clip(name: str) -> bool:
    return name.startswith((OPEN_CLIP, *_OPEN_CLIP_SOURCES))


def _open_clip_name(name: str) -> tuple[str, str | None]:
    """The model and its weights, as OpenCLIP takes them."""
    if (name := name.removeprefix(OPEN_CLIP)).startswith(_OPEN_CLIP_SOURCES):
        return name, None
    architecture, _, weights = name.partition("/")
    return architecture, weights


def _open_clip(name: str) -> tuple[Embed, Embed]:
    """The text tower and the image tower."""
    with needs_extra("vocabulary"):
        import open_clip

    model_name, weights = _open_clip_name(name)
    if weights == "":  # OpenCLIP would go on with random ones
        known = ", ".join(open_clip.list_pretrained_tags_by_model(model_name))
        example = f"one of: {known}" if known else f"as in {OPEN_CLIP}ViT-H-14/laion2b_s32b_b79k"
        raise InputError(f"Name the weights of {model_name} after a slash, {example}.")
    # Left to itself it gives OpenAI's weights another activation than they were trained with.
    quick_gelu = open_clip.get_pretrained_cfg(model_name, weights or "").get("quick_gelu", False)
    logging.getLogger("open_clip").setLevel(logging.CRITICAL)
    with _loading(name):
        model, prepare = open_clip.create_model_from_pretrained(
            model_name, weights, device=_device(), force_quick_gelu=quick_gelu
        )
        tokenize = open_clip.get_tokenizer(model_name)
    model.eval()
    return (
        lambda texts: model.encode_text(tokenize(list(texts)).to(_device())),
        lambda images: model.encode_image(torch.stack(list(map(prepare, images))).to(_device())),
    )


def revision_of(name: str) -> str | None:
    """The Hub's commit of a model that has been loaded. None for one from a folder."""
    from huggingface_hub import try_to_load_from_cache

    repository, files = name, ["config.json"]
    if _is_open_clip(name):
        import open_clip

        model_name, weights = _open_clip_name(name)
        listed = open_clip.get_pretrained_cfg(model_name, weights or "").get("hf_hub", "")
        repository = model_name.partition("hf-hub:")[2] or listed.rpartition("/")[0]
        files = ["open_clip_model.safetensors", "open_clip_pytorch_model.bin"]
    if not repository or Path(repository).is_dir():
        return None
    cached = (try_to_load_from_cache(repository, file) for file in files)
    return next((Path(found).parent.name for found in cached if isinstance(found, str)), None)


@torch.no_grad()
def _in_batches(task: str, items: Sequence[T], embed: Callable[[Sequence[T]], Any]) -> np.ndarray:
    starts = progress(task, range(0, len(items), _BATCH), unit="batch")
    vectors = torch.cat([embed(items[start : start + _BATCH]).cpu() for start in starts])
    return torch.nn.functional.normalize(vectors.float()).numpy()


def _device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def load_model(name: str, dtype: str = "auto") -> Any:
    return load_pretrained(transformers.AutoModel, name, dtype=dtype).to(_device()).eval()


def load_pretrained(loader: Any, name: str, **options: str) -> Any:
    with _loading(name):
        return loader.from_pretrained(name, trust_remote_code=False, **options)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[0].partition(" Available: ")[0].rstrip(".")
        raise InputError(
            f"Cannot load the model {name}: {cause}. Name a Hugging Face model that this machine "
            f"can reach, a folder that holds one, or {OPEN_CLIP}ARCHITECTURE/WEIGHTS."
        ) from error
