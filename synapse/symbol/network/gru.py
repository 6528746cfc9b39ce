"""A faster way to run torch's BiGRU on a CPU.

There torch forms a gradient of the whole recurrent matrix at every word. One product over all
the words gives the same sum.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence


def both_directions(gru: nn.GRU, words: PackedSequence) -> Tensor:
    """The states (words, 2, width) of a one-layer bidirectional `gru`, in packed order."""
    if not words.data.is_cpu:
        return gru(words)[0].data.unflatten(-1, (2, -1))  # type: ignore[no-any-return]
    sizes, mirror = words.batch_sizes.tolist(), _mirror(words.batch_sizes)
    forward, backward = gru.all_weights
    rightwards = _states(words.data, sizes, *forward)
    leftwards = _states(words.data[mirror], sizes, *backward)[mirror]
    return torch.stack([rightwards, leftwards], dim=1)


def _mirror(sizes: Tensor) -> Tensor:
    """The order (words,) of packed rows that reverses every sequence."""
    starts, step = sizes.cumsum(0) - sizes, torch.repeat_interleave(sizes)
    sequence = torch.arange(len(step)) - starts[step]
    return starts[sequence.bincount()[sequence] - 1 - step] + sequence


def _states(
    words: Tensor,
    sizes: list[int],
    input_weight: Tensor,
    state_weight: Tensor,
    input_bias: Tensor,
    state_bias: Tensor,
) -> Tensor:
    """One direction: packed words (words, features) to states (words, width)."""
    earlier: list[Tensor] = []
    inputs = torch.split(functional.linear(words, input_weight, input_bias), sizes)
    biases = _GatherGradient.apply(state_weight, state_bias.expand(len(words), -1), earlier)
    states: list[Tensor] = []
    for gates, recurrent in zip(inputs, biases.split(sizes), strict=True):
        state = states[-1][: len(gates)] if states else gates.new_zeros(())
        if states:
            earlier.append(state.detach())
            recurrent = functional.linear(state, state_weight.detach(), recurrent)
        reset, update, new = gates.chunk(3, dim=1)
        old_reset, old_update, old = recurrent.chunk(3, dim=1)
        candidate = new.addcmul((reset + old_reset).sigmoid(), old).tanh()
        states.append(candidate.addcmul((update + old_update).sigmoid(), state - candidate))
    return torch.cat(states)


class _GatherGradient(torch.autograd.Function):
    """Passes the biases through. Their gradient is also that of the products they are added to."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, biases: Tensor, earlier: list[Tensor]) -> Tensor:
        ctx.earlier = earlier  # filled by the caller, with the state before each later word
        return biases.view_as(biases)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        none = gradient.new_zeros(0, gradient.shape[1] // 3)
        states = torch.cat([none, *ctx.earlier])
        return gradient[len(gradient) - len(states) :].T @ states, gradient, None
