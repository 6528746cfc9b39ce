"""Batched generation with a causal language model, arranged to be quick on a CPU.

`generate` in transformers reads every prompt whole, keeps finished rows in the batch and draws all
rows from one random stream. Here the prompts' shared opening is read once, a finished row leaves
the batch, and each row has its own stream, so a reply does not depend on its neighbours.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from transformers.cache_utils import DynamicLayer

TOP_K = 50
NO_REPEAT = 4  # no run of so many tokens comes twice in a caption, or small models loop
MAX_BATCH_TOKENS = 8192  # bounds memory when prompts are long


class Request(NamedTuple):
    tokens: tuple[int, ...]
    seed: int
    finished: Callable[[list[int]], bool]


class Generator:
    """Not thread-safe."""

    def __init__(
        self, model: Any, temperature: float, max_tokens: int, batch_size: int, no_repeats: bool
    ) -> None:
        self.model = model
        self.temperature = temperature
        self.max_tokens = max_tokens
        self.batch_size = batch_size
        self.no_repeats = no_repeats
        self._opening: tuple[int, ...] = ()
        self._opening_cache: Any = None
        self._previous: tuple[int, ...] = ()

    def batches(self, requests: Sequence[Request]) -> Iterator[list[int]]:
        """The positions of `requests`, grouped by length so that little padding is needed."""
        batch: list[int] = []
        tokens = [request.tokens for request in requests]
        for at in sorted(range(len(tokens)), key=lambda at: (len(tokens[at]), tokens[at])):
            too_long = (len(batch) + 1) * len(tokens[at]) > MAX_BATCH_TOKENS
            if batch and (len(batch) == self.batch_size or too_long):
                yield batch
                batch = []
            batch.append(at)
        if batch:
            yield batch

    @torch.inference_mode()
    def generate(self, requests: Sequence[Request]) -> list[list[int]]:
        """The new tokens of each request, until it is `finished` or has `max_tokens`."""
        prompts = list(dict.fromkeys(request.tokens for request in requests))
        logits, cache, mask = self._read(prompts)
        streams = [torch.Generator().manual_seed(request.seed) for request in requests]
        replies: list[list[int]] = [[] for _ in requests]
        # Each unfinished request's row in the batch. Samples of one prompt begin on the same row.
        rows = {at: prompts.index(request.tokens) for at, request in enumerate(requests)}
        while True:
            for at, row in list(rows.items()):
                replies[at].append(self._pick(logits[row], replies[at], streams[at]))
                if requests[at].finished(replies[at]) or len(replies[at]) == self.max_tokens:
                    del rows[at]
            if not rows:
                return replies
            if list(rows.values()) != list(range(len(mask))):
                staying = self._tensor(list(rows.values()))
                cache.reorder_cache(staying)
                mask = mask[staying]
                rows = {at: row for row, at in enumerate(rows)}
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
            logits, cache = self._step([replies[at][-1:] for at in rows], mask, cache)

    def _read(self, prompts: list[tuple[int, ...]]) -> tuple[torch.Tensor, Any, torch.Tensor]:
        """Next-token logits, cache and mask, with rows laid out as opening, padding, the rest."""
        cache, skipped = self._shared_opening(prompts)
        width = max(map(len, prompts))
        tokens = [[0] * (width - len(p)) + list(p[skipped:]) for p in prompts]
        mask = self._tensor(
            [[1] * skipped + [0] * (width - len(p)) + [1] * (len(p) - skipped) for p in prompts]
        )
        return *self._step(tokens, mask, cache), mask

    def _shared_opening(self, prompts: list[tuple[int, ...]]) -> tuple[Any, int]:
        """A cache of the tokens that `prompts` share with each other and with the last batch."""
        compared = [prompt[:-1] for prompt in (*prompts, self._previous or prompts[0])]
        columns = zip(*compared, strict=False)
        opening = tuple(same[0] for same in takewhile(lambda c: len(set(c)) == 1, columns))
        self._previous = prompts[0]
        if not opening:
            return None, 0
        if not self._opening or opening[: len(self._opening)] != self._opening:
            self._opening, self._opening_cache = opening, None
            _, cache = self._step([list(opening)], self._tensor([[1] * len(opening)]), None)
            # Padding after the opening would shift a sliding window or enter a recurrent state.
            if all(type(layer) is DynamicLayer for layer in cache.layers):
                self._opening_cache = cache
        if self._opening_cache is None:
            return None, 0
        cache = copy.deepcopy(self._opening_cache)
        cache.reorder_cache(self._tensor([0] * len(prompts)))
        return cache, len(self._opening)

    def _step(
        self, tokens: list[list[int]], mask: torch.Tensor, cache: Any
    ) -> tuple[torch.Tensor, Any]:
        output = self.model(
            input_ids=self._tensor(tokens),
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -len(tokens[0]) :],
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
        )
        return output.logits[:, -1].float().cpu(), output.cache

    def _pick(self, logits: torch.Tensor, reply: list[int], stream: torch.Generator) -> int:
        lead = NO_REPEAT - 1
        repeats = [t for at, t in enumerate(reply[lead:]) if reply[at : at + lead] == reply[-lead:]]
        if repeats and self.no_repeats:
            logits = logits.index_fill(0, torch.tensor(repeats), -torch.inf)
        if not self.temperature:
            return int(logits.argmax())
        best, tokens = logits.topk(min(TOP_K, len(logits)))
        chances = (best / self.temperature).softmax(0)
        return int(tokens[torch.multinomial(chances, 1, generator=stream)])

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=self.model.device)
