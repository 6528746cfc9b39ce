"""BERTScore F1 from the `bert-score` package: no idf, not rescaled."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from bert_score import utils

from synapse.errors import InputError
from synapse.evaluation.metrics.pairs import Pair
from synapse_common.progress import progress

_BATCH = 64
_PAIRS_AT_ONCE = 8192  # bounds the token vectors in memory
_MAX_TOKENS = 512


class BertScore:
    """Scores each pair unpadded, so that no score depends on the pairs beside it."""

    def __init__(self, name: str, layer: int | None) -> None:
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        tuned = utils.model2layers
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            self.layer = layer or tuned.get(name.split("/")[-1], config.num_hidden_layers)
            self._model = utils.get_model(name, self.layer).to(self._device)
            # bert-score asks for the leading space in a way that transformers 5 ignores.
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, add_prefix_space=True
            )
        except (OSError, ValueError, AssertionError) as error:
            cause = str(error).strip().splitlines()[0].rstrip(".")
            raise InputError(
                f"Cannot load {name} for BERTScore: {cause}. Pass --bertscore-model with a "
                "Hugging Face model that this machine can reach, or a folder that holds one."
            ) from error
        self._tokenizer.model_max_length = min(self._tokenizer.model_max_length, _MAX_TOKENS)

    def __call__(self, pairs: Sequence[Pair]) -> list[tuple[float, ...]]:
        scores: list[tuple[float, ...]] = []
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            chunk = pairs[start : start + _PAIRS_AT_ONCE]
            tokens = self._embed({text for pair in chunk for text in pair})
            for caption, reference in chunk:
                inputs = (part.clone() for part in (*tokens[reference], *tokens[caption]))
                *_, f1 = utils.greedy_cos_idf(*inputs)
                scores.append((float(f1.clamp(0, 1)),))
        return scores

    def _embed(self, texts: set[str]) -> dict[str, list[Any]]:
        """Each text's vectors (1, tokens, d), mask (1, tokens) and weights (1, tokens)."""
        ends = {self._tokenizer.cls_token_id: 0.0, self._tokenizer.sep_token_id: 0.0}
        weights = defaultdict(lambda: 1.0, ends)
        ordered = sorted(texts, key=lambda text: (len(text), text))
        tokens = {}
        for start in progress("BERTScore", range(0, len(ordered), _BATCH), unit="batch"):
            batch = ordered[start : start + _BATCH]
            parts = utils.get_bert_embedding(
                batch, self._model, self._tokenizer, weights, device=self._device
            )
            for i, (text, length) in enumerate(zip(batch, parts[1].sum(dim=1), strict=True)):
                tokens[text] = [part[i : i + 1, :length].cpu() for part in parts]
        return tokens
