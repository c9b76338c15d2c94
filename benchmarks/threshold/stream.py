"""A data set as a stream of classes in random order, with training rows, traffic and test rows kept apart."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import common
import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from newleaf import Example, Image, cct
from newleaf.files import write_whole

from . import inputs, networks
from .size import Size

_CACHE = Path(__file__).parents[1] / "cache"
DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@dataclass(frozen=True)
class Stream:
    """Of a class's training rows, 70% are its `own`, 10% `dev`, and 20% `later` traffic. Classes count from 0."""

    folder: Path
    network: str
    seed: int
    size: Size
    vectors: Path | None = None

    @property
    def examples(self) -> list[Example]:
        return _read(self.folder)[0]

    @cached_property
    def labels(self) -> Tensor:
        names = np.unique([example.label for example in self.examples], return_inverse=True)[1]
        return torch.tensor(np.random.default_rng(self.seed).permutation(names.max() + 1)[names])

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    def rows(self, part: str, classes: Iterable[int]) -> Tensor:
        return torch.cat([self._parts[label][part] for label in classes])

    def take(self, part: str, classes: Iterable[int]) -> tuple[Tensor, Tensor]:
        rows = self.rows(part, classes)
        return self.inputs[rows], self.labels[rows]

    def rounds(self, first: int, increment: int, most: int) -> list[range]:
        """The classes that each round brings."""
        starts = range(first, self.classes - increment + 1, increment)
        return [range(start, start + increment) for start in starts][:most]

    def untrained(self, classes: int) -> nn.Module:
        torch.manual_seed(self.seed)
        return self._body().classifier(classes).to(DEVICE)

    def trained(self, classes: int) -> nn.Module:
        """On the first classes. Many runs start from it, so it is kept on disk."""
        inputs, labels = self.take("own", range(classes))  # before the seed is set, since it may draw random numbers
        network = self.untrained(classes)
        file = self._cached(f"{self.network} {self._source} {self.seed} {classes}")
        if file.exists():
            network.load_state_dict(load_file(file))
        else:
            cct.fit(network, inputs, labels, self.training(len(inputs)))
            write_whole(file, save(network.state_dict()))
        return network.eval()

    def training(self, first_examples: int = 0) -> cct.Training:
        """That of a round or, given its number of examples, the first."""
        steps, batch_size = self.size.first_steps, cct.Training.batch_size
        epochs = max(self.size.epochs, first_examples and math.ceil(steps * batch_size / first_examples))
        return cct.Training(epochs=epochs, learning_rate=self._learning_rate)

    @cached_property
    def inputs(self) -> Tensor:
        """As the layers that learn take them. Those that do not are run once, and their outputs kept on disk."""
        if (file := self._cached(self._source)).exists():
            return load_file(file)["inputs"]
        if self._of_images:
            side = self.size.resnet_side if self.network == "ResNet-18" else self.size.small_side
            given = inputs.pixels(self.examples, side)
        elif self._reads_words and self.vectors:
            given = inputs.words(self.examples, self.size, self.vectors)
        else:
            given = inputs.sub_words(
                self.examples, self.size, self.size.tokens if self._reads_words else self.size.bert_tokens
            )
        if fixed := nn.Sequential(*self._body().fixed).to(DEVICE).eval():
            has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
            with torch.no_grad(), torch.autocast("cpu", enabled=has_bfloat16):
                parts = [fixed(batch.to(DEVICE)).half().cpu() for batch in given.split(16)]
            given = torch.cat(parts).contiguous()
            write_whole(file, save({"inputs": given}))
        return given

    @cached_property
    def _parts(self) -> list[dict[str, Tensor]]:
        random, in_train = np.random.default_rng(self.seed), np.arange(len(self.examples)) < _read(self.folder)[1]
        parts = []
        for label in range(self.classes):
            own = self.labels.numpy() == label
            rows = random.permutation(np.flatnonzero(own & in_train))
            cut = [*np.split(rows, [round(0.7 * len(rows)), round(0.8 * len(rows))]), np.flatnonzero(own & ~in_train)]
            parts.append(dict(zip(("own", "dev", "later", "test"), map(torch.tensor, cut), strict=True)))
        return parts

    @cached_property
    def _learning_rate(self) -> float:
        with torch.random.fork_rng([]):
            return self._body().learning_rate

    @property
    def _of_images(self) -> bool:
        return isinstance(self.examples[0].input, Image)

    @property
    def _reads_words(self) -> bool:
        return not self._of_images and self.network != "BERT"

    @property
    def _source(self) -> str:
        """What makes the inputs. All networks over word vectors share theirs."""
        return (self.vectors.name if self.vectors else "words") if self._reads_words else self.network

    def _cached(self, name: str) -> Path:
        _CACHE.mkdir(exist_ok=True)
        return _CACHE / f"{self.folder.name} {name} {self.size.name}.safetensors"

    def _body(self) -> networks.Body:
        if self._of_images:
            return networks.for_images(self.network, self.size)
        return networks.for_text(self.network, self.size, inputs.word_vectors(self.size, self.vectors))


@lru_cache(1)
def _read(folder: Path) -> tuple[list[Example], int]:
    """Training and then test examples, and how many are training ones."""
    training = common.read(folder, "train")
    return training + common.read(folder, "test"), len(training)
