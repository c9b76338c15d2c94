"""The paper's five networks. Each is a list of layers up to its features; an output layer is added to that."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import AutoModel

from .size import Size

IMAGE_NETWORKS = "CNN", "LeNet-5", "ResNet-18"
TEXT_NETWORKS = (*IMAGE_NETWORKS, "Transformer", "BERT")
_DENSE, _DROPPED = 512, 0.2


@dataclass(frozen=True)
class Body:
    fixed: list[nn.Module]  # pretrained, and run once over the data
    learning: list[nn.Module]
    width: int
    learning_rate: float = 1e-3

    def classifier(self, classes: int) -> nn.Module:
        from_half = Step(lambda given: given.float() if given.is_floating_point() else given)
        return nn.Sequential(from_half, *self.learning, nn.Linear(self.width, classes))


def for_images(name: str, size: Size) -> Body:
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    first = Step(lambda given: ((given / 255 - mean.to(given.device)) / deviation.to(given.device)).permute(0, 3, 1, 2))
    if name == "CNN":
        return Body([], [Shifted(), first, *_cnn(2, 3, size.width)], 128)
    if name == "LeNet-5":
        return Body([], [Shifted(), first, *_lenet(2, 3)], 84)
    resnet = AutoModel.from_pretrained("microsoft/resnet-18")
    blocks = [first, resnet.embedder, *(block for stage in resnet.encoder.stages for block in stage.layers)]
    return _pretrained([KeptStatistics(*blocks), _averaged()], 512, 3e-4, size)


def for_text(name: str, size: Size, vectors: Tensor) -> Body:
    if name == "BERT":
        bert, pooled = AutoModel.from_pretrained(size.bert), Step(lambda states: states.mean(1))
        return _pretrained([bert.embeddings, *bert.encoder.layer, pooled], bert.config.hidden_size, 3e-5, size)
    width, merged = vectors.shape[1], Step(lambda states: states.unflatten(1, (-1, size.merges)).mean(2))
    fixed, dropout = [nn.Embedding.from_pretrained(vectors * size.merges**0.5), merged], nn.Dropout(_DROPPED)
    if name == "Transformer":
        layers = [
            nn.TransformerEncoderLayer(width, 4, 2 * width, 0, batch_first=True, norm_first=True)
            for _ in range(size.transformer_layers)
        ]
        placed, pooled = Positions(size.tokens // size.merges, width), Step(lambda states: states.mean(1))
        return Body(fixed, [dropout, placed, *layers, pooled, nn.LayerNorm(width)], width)
    layers, features = {
        "CNN": lambda: (_cnn(1, width, size.width), 128),
        "LeNet-5": lambda: (_lenet(1, width), 84),
        "ResNet-18": lambda: (_text_resnet(width, size.width), 8 * size.width),
    }[name]()
    return Body(fixed, [dropout, Step(lambda states: states.transpose(1, 2)), *layers], features)


def _pretrained(layers: list[nn.Module], width: int, learning_rate: float, size: Size) -> Body:
    if not size.frozen:
        return Body([], layers, width, learning_rate)
    scaled = nn.LayerNorm(width, elementwise_affine=False)
    return Body(layers, [scaled, nn.Dropout(_DROPPED), nn.Linear(width, _DENSE), nn.ReLU()], _DENSE)


class Shifted(nn.Module):
    """In training, moves each batch of images by up to a tenth of their side."""

    def forward(self, images: Tensor) -> Tensor:
        most = images.shape[1] // 10
        return images.roll(torch.randint(-most, most + 1, [2]).tolist(), (1, 2)) if self.training else images


class Step(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.forward = function


class KeptStatistics(nn.Sequential):
    """Pretrained batch norms, which a round of a few classes would spoil."""

    def train(self, mode: bool = True) -> "KeptStatistics":
        return super().train(False)


class Positions(nn.Module):
    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(0.02 * torch.randn(tokens, width))

    def forward(self, states: Tensor) -> Tensor:
        return states + self.table


class Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.path = nn.Sequential(*_unit(1, before, after, 3, stride), nn.ReLU(), *_unit(1, after, after, 3))
        nn.init.zeros_(self.path[-1].weight)  # so that it starts shallow, and overfits less
        self.shortcut = nn.Sequential(*(_unit(1, before, after, 1, stride) if stride > 1 else []))

    def forward(self, states: Tensor) -> Tensor:
        return torch.relu(self.path(states) + self.shortcut(states))


def _cnn(dimensions: int, channels: int, width: int) -> list[nn.Module]:
    layers = []
    for before, after in [(channels, width), (width, 2 * width), (2 * width, 4 * width)]:
        layers += [*_unit(dimensions, before, after, 3), _layer("MaxPool", dimensions, 2), nn.ReLU()]
    return [*layers, _averaged(), nn.Linear(4 * width, 128), nn.ReLU()]


def _lenet(dimensions: int, channels: int) -> list[nn.Module]:
    return [
        *(_layer("Conv", dimensions, channels, 6, 5), _layer("MaxPool", dimensions, 2), nn.ReLU()),
        *(_layer("Conv", dimensions, 6, 16, 5), _layer("AdaptiveMaxPool", dimensions, 5), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(16 * 5**dimensions, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
    ]


def _text_resnet(channels: int, width: int) -> list[nn.Module]:
    widths = [width * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
    stem = [*_unit(1, channels, width, 7, 2), nn.ReLU(), nn.MaxPool1d(3, 2, 1)]
    return [*stem, *map(Residual, widths, widths[1:]), _averaged()]


def _unit(dimensions: int, before: int, after: int, size: int, stride: int = 1) -> list[nn.Module]:
    return [_layer("Conv", dimensions, before, after, size, stride, size // 2), _layer("BatchNorm", dimensions, after)]


def _layer(kind: str, dimensions: int, *arguments: int) -> nn.Module:
    return getattr(nn, f"{kind}{dimensions}d")(*arguments)


def _averaged() -> nn.Module:
    return Step(lambda grid: grid.flatten(2).mean(2))
