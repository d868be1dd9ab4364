"""The network architectures. They are fully convolutional, so they accept any input size."""

import torch
from torch import Tensor, nn
from torch.nn import functional

type Size = int | tuple[int, int]

# Fine-tuning batches are small and hold one line width, so running statistics must move slowly.
_BATCH_NORM_MOMENTUM = 0.01


def _create_layer(
    in_channels: int,
    out_channels: int,
    kernel_size: Size = 3,
    stride: Size = 1,
    padding: Size = 1,
    dilation: Size = 1,
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(out_channels, momentum=_BATCH_NORM_MOMENTUM),
        nn.ReLU(inplace=True),
    )


class _ResidualBlock(nn.Module):
    def __init__(self, *layers: nn.Sequential) -> None:
        super().__init__()
        self.body = nn.Sequential(*layers[:-1], layers[-1][:-1])

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.body(features))


def _create_stage(channels: int, block_count: int, depth: int) -> list[nn.Module]:
    return [
        _ResidualBlock(*(_create_layer(channels, channels) for _ in range(depth)))
        for _ in range(block_count)
    ]


def _create_context(channels: int, dilations: tuple[int, ...]) -> list[nn.Module]:
    return [
        _ResidualBlock(
            _create_layer(channels, channels, (1, 3), 1, (0, dilation), (1, dilation)),
            _create_layer(channels, channels, 1, 1, 0),
        )
        for dilation in dilations
    ]


class ReaderNetwork(nn.Module):
    """Maps space-to-depth lines of 32 x width pixels to (n, classes, 1, width / 4) CTC logits."""

    def __init__(self, class_count: int, is_large: bool = False) -> None:
        """`is_large` selects the layers of the multilingual reader instead of the Latin one's."""
        super().__init__()
        channels, depth = (48, 2) if is_large else (32, 1)
        self.shapes = nn.Sequential(
            _create_layer(4, channels, 2, 1, 0),
            _create_layer(channels, 2 * channels, 3, 2),
            *_create_stage(2 * channels, depth, depth),
            _create_layer(2 * channels, 4 * channels, 3, (2, 1)),
            *_create_stage(4 * channels, depth, depth),
            _create_layer(4 * channels, 8 * channels, (4, 1), padding=0),
        )
        if is_large:
            bottleneck = _create_layer(384, 192, 1, 1, 0)[:-1]
            self.context = nn.Sequential(*_create_context(384, (1, 2, 3, 4, 2, 1)), bottleneck)
        else:
            self.context = nn.Sequential(*_create_context(256, (1, 2, 3, 1)))
        self.head = nn.Conv2d(192 if is_large else 256, class_count, 1)

    def extend_head(self, class_count: int) -> None:
        """Append classes up to `class_count`, keeping the weights of the existing ones."""
        previous = self.head.state_dict()
        self.head = nn.Conv2d(self.head.in_channels, class_count, 1)
        for name, tensor in self.head.state_dict().items():
            tensor[:] = previous[name].mean(0)  # A new class starts with a low probability.
            tensor[: len(previous[name])] = previous[name]

    def forward(self, lines: Tensor) -> Tensor:
        return self.head(self.context(self.shapes(lines)))  # type: ignore[no-any-return]

    def compute_log_probabilities(self, lines: Tensor) -> Tensor:
        """Return (n, width / 4, classes) float32 log probabilities."""
        features = self.context(self.shapes(lines))[:, :, 0].transpose(1, 2)
        assert self.head.bias is not None
        padding = -self.head.out_channels % 8  # Tensor cores need multiples of 8.
        weight = functional.pad(self.head.weight[:, :, 0, 0], [0, 0, 0, padding])
        bias = functional.pad(self.head.bias, [0, padding], value=-1e4)
        return functional.linear(features, weight, bias).log_softmax(2, dtype=torch.float32)


class LocalizerNetwork(nn.Module):
    """Maps space-to-depth images to (n, channels, rows / 4, columns / 4) maps."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _create_layer(4, 16, 2, 1, 0), _create_layer(16, 32, 3, 2), _create_layer(32, 32)
        )
        self.coarse = nn.Sequential(
            _create_layer(32, 64, 3, 2),
            _ResidualBlock(_create_layer(64, 64)),
            _ResidualBlock(_create_layer(64, 64, 3, 1, (1, 2), (1, 2))),
            _create_layer(64, 32, 1, 1, 0),
        )
        self.merge = _create_layer(32, 32)
        self.head = nn.Conv2d(32, channel_count, 1)

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(images)
        context = functional.interpolate(self.coarse(fine), scale_factor=2.0)
        return self.head(self.merge(fine + context))  # type: ignore[no-any-return]
