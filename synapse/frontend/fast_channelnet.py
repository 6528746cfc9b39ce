"""ChannelNet inference on a CPU, with the same result from about a third of the multiplications.

The tall spatial convolutions become products of Fourier coefficients, and the large 3 x 3 ones
use Winograd's F(4 x 4, 3 x 3) (Lavin and Gray, 2016). Trials go one at a time, so that their
maps stay in the cache.
"""

import math
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from synapse.frontend.channelnet import ChannelNet, Residual, Unit

_MIN_AREA = 512  # on smaller maps the transforms cost more than they save
_TILES_AT_ONCE = 112


def _in_two_dimensions(*rows: list[float]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32)
    return torch.kron(matrix, matrix)


_TO_TILE = _in_two_dimensions(
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
)
_TO_KERNEL = (
    _in_two_dimensions([6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24])
    / 24**2
)
_FROM_TILE = _in_two_dimensions(
    [1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]
)


class FastChannelNet:
    """Stands in for a `ChannelNet` in evaluation mode, whose weights must no longer change."""

    @torch.no_grad()
    def __init__(self, model: ChannelNet, n_chans: int) -> None:
        self.model = model.eval()
        features: Any = model.encoder  # torch's containers do not say what they hold
        self.spatial = [_FourierUnit(unit, n_chans) for unit in features.spatial_block.layers]
        self.blocks = [(_WinogradResidual(block), unit) for block, unit in features.res_blocks]

    @torch.inference_mode()
    def __call__(self, eeg: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.model.projector(torch.cat([self._features(trial) for trial in eeg]))
        return latents, self.model.classifier(latents)

    def _features(self, eeg: Tensor) -> Tensor:
        temporal = self.model.encoder.temporal_block(eeg[None, None])[0].transpose(0, 1)
        branches = [unit(temporal) for unit in self.spatial]
        height = min(map(len, branches))
        maps = torch.cat([branch[:height].mT for branch in branches], dim=2)
        maps = maps[None].permute(0, 3, 1, 2)  # channels last
        for block, unit in self.blocks:
            maps = unit(block(maps))
        features: Tensor = self.model.encoder.final_conv(maps).flatten(1)
        return features


def _affine(norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The gain and shift that a trained batch normalisation amounts to."""
    assert norm.running_var is not None and norm.running_mean is not None
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    return gain, norm.bias - gain * norm.running_mean


class _FourierUnit:
    """A spatial unit, from (rows, maps, columns) to (rows / 2, outputs, columns).

    Taking each pair of rows as one row of twice the maps turns the stride of 2 into 1.
    """

    def __init__(self, unit: Unit, rows: int) -> None:
        assert unit.conv.bias is not None
        self.gain, self.shift = (part[:, None] for part in _affine(unit.norm))
        self.bias = unit.conv.bias[:, None]
        height, padding = unit.conv.kernel_size[0], int(unit.conv.padding[0])
        self.pairs = (rows + 1) // 2
        period = (self.pairs + height // 4 + 1) | 1  # long enough not to wrap round, and odd
        frequencies = torch.arange(period // 2 + 1, dtype=torch.float64) * 2 * math.pi / period

        def waves(positions: Tensor) -> Tensor:
            """(frequencies, 2, positions): cosines and sines."""
            angles = frequencies[:, None] * positions
            return torch.stack([angles.cos(), angles.sin()], dim=1).float()

        self.analysis = waves(torch.arange(self.pairs)).flatten(0, 1)
        synthesis = waves(torch.arange((rows + 2 * padding - height) // 2 + 1)) * 2 / period
        synthesis[0] /= 2
        self.synthesis = synthesis.flatten(0, 1).T

        offsets = torch.arange(height) - padding
        taps = waves(offsets // 2)[:, :, None] * (offsets % 2 == torch.arange(2)[:, None])
        cos, sin = torch.einsum("fspt,oit->sfopi", taps, unit.conv.weight[..., 0]).flatten(3)
        self.kernel = torch.cat([torch.cat([cos, sin], 2), torch.cat([-sin, cos], 2)], 1)

    def __call__(self, maps: Tensor) -> Tensor:
        rows, _, columns = maps.shape
        paired = maps.new_empty(2 * self.pairs, *maps.shape[1:])
        paired[rows:] = 0
        torch.addcmul(self.shift, maps, self.gain, out=paired[:rows]).relu_()
        spectrum = self.analysis @ paired.view(self.pairs, -1)
        product = self.kernel @ spectrum.view(len(self.kernel), -1, columns)
        output = self.synthesis @ product.view(len(self.analysis), -1)
        return output.view(len(output), -1, columns).add_(self.bias)


class _WinogradResidual:
    """A residual block on (1, maps, rows, columns), with its batch normalisations folded in."""

    def __init__(self, block: Residual) -> None:
        self.block = block

    @cached_property
    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """Each convolution's kernel (36, inputs, outputs) and bias."""
        block, layers = self.block, []
        for conv, norm in ((block.conv1, block.bn1), (block.conv2, block.bn2)):
            gain, shift = _affine(norm)
            kernel = torch.einsum("tk,oik->tio", _TO_KERNEL, conv.weight.flatten(2)) * gain
            layers.append((kernel.contiguous(), shift))
        return layers

    def __call__(self, maps: Tensor) -> Tensor:
        _, width, rows, columns = maps.shape
        if rows * columns < _MIN_AREA:
            return self.block.forward(maps)
        shape = rows + -rows % 4 + 2, columns + -columns % 4 + 2, width
        outer, hidden = maps.new_zeros(shape), maps.new_zeros(shape)
        inside = outer[1 : rows + 1, 1 : columns + 1].copy_(maps[0].permute(1, 2, 0))
        _add_convolution(hidden, outer, *self.layers[0])
        hidden[rows + 1 :] = hidden[:, columns + 1 :] = 0
        _add_convolution(outer, hidden.relu_(), *self.layers[1])
        return inside.relu()[None].permute(0, 3, 1, 2)


def _add_convolution(target: Tensor, source: Tensor, kernel: Tensor, bias: Tensor) -> None:
    """Add the convolution of `source` to `target`: whole tiles within a border of one zero."""
    width = source.shape[2]
    tiles = source.unfold(0, 6, 4).unfold(1, 6, 4).movedim(2, -1)
    down, across = tiles.shape[:2]
    results = target[1:-1, 1:-1].view(down, 4, across, 4, width).transpose(1, 2)
    step = max(1, _TILES_AT_ONCE // across)
    for top in range(0, down, step):
        strip, result = tiles[top : top + step], results[top : top + step]
        product = (_TO_TILE @ strip.reshape(-1, 36, width)).transpose(0, 1) @ kernel
        product[7] += bias  # this coefficient reaches all 16 outputs with weight 1
        result += (_FROM_TILE @ product.transpose(0, 1)).view(result.shape)
