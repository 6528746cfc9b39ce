"""ChannelNet (Palazzo et al.), with the parameter names of Thought2Text's checkpoints."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

Size = tuple[int, int]


class Unit(nn.Sequential):
    """Batch normalisation, ReLU, convolution and dropout."""

    def __init__(self, inputs: int, outputs: int, kernel: Size, **options: Any) -> None:
        super().__init__(
            OrderedDict(
                norm=nn.BatchNorm2d(inputs),
                relu=nn.ReLU(inplace=True),
                conv=nn.Conv2d(inputs, outputs, kernel, **options),
                drop=nn.Dropout2d(0.2),
            )
        )


class Branches(nn.Module):
    """Units side by side, their maps stacked."""

    def __init__(self, units: Iterable[Unit]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(units)

    def forward(self, maps: Tensor) -> Tensor:
        outputs = [unit(maps) for unit in self.layers]
        # With an odd number of electrodes, odd and even kernels differ by one row.
        height = min(output.shape[2] for output in outputs)
        return torch.cat([output[:, :, :height] for output in outputs], dim=1)


class Residual(nn.Module):
    """Two 3 x 3 convolutions and a shortcut."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)

    def forward(self, maps: Tensor) -> Tensor:
        hidden = self.bn1(self.conv1(maps)).relu_()
        output: Tensor = self.bn2(self.conv2(hidden)).add_(maps).relu_()
        return output


class Features(nn.Module):
    """(batch, 1, n_chans, n_times) to (batch, `size`). Kernels shrink to fit a small map."""

    def __init__(self, n_chans: int, n_times: int) -> None:
        super().__init__()
        self.temporal_block = Branches(
            Unit(1, 10, (1, 33), stride=(1, 2), dilation=(1, step), padding=(0, 16 * step))
            for step in (1, 2, 4, 8)
        )
        heights = [max(1, n_chans // part) for part in (1, 2, 3, 4)]
        self.spatial_block = Branches(
            Unit(40, 50, (height, 1), stride=(2, 1), padding=((height - 1) // 2, 0))
            for height in heights
        )
        rows = min((n_chans + height % 2) // 2 for height in heights)
        columns = (n_times + 1) // 2

        def shrink(outputs: int, stride: int) -> Unit:
            nonlocal rows, columns
            kernel = min(3, rows), min(3, columns)
            rows, columns = (rows - kernel[0]) // stride + 1, (columns - kernel[1]) // stride + 1
            return Unit(200, outputs, kernel, stride=stride)

        self.res_blocks = nn.Sequential(
            *(nn.Sequential(Residual(200), shrink(200, stride=2)) for _ in range(4))
        )
        self.final_conv = shrink(50, stride=1)
        self.size = 50 * rows * columns

    def forward(self, eeg: Tensor) -> Tensor:
        maps = self.res_blocks(self.spatial_block(self.temporal_block(eeg)))
        features: Tensor = self.final_conv(maps).flatten(1)
        return features


class ChannelNet(nn.Module):
    """EEG (batch, n_chans, n_times) to latents (batch, n_outputs) and class logits."""

    def __init__(
        self, n_chans: int = 128, n_times: int = 440, n_outputs: int = 512, n_classes: int = 40
    ) -> None:
        super().__init__()
        self.encoder = Features(n_chans, n_times)
        self.projector = nn.Linear(self.encoder.size, n_outputs)
        self.classifier = nn.Linear(n_outputs, n_classes)

    def forward(self, eeg: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.projector(self.encoder(eeg[:, None]))
        return latents, self.classifier(latents)
