"""Images to features, by DINOv2, ViT or ResNet, as a graph that newleaf writes straight from the weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from newleaf.data import Image, Input
from newleaf.data.kinds import IMAGES
from newleaf.encoders import vision_networks
from newleaf.encoders.base import Encoded
from newleaf.encoders.runtime import Feed, GraphEncoder
from newleaf.encoders.spec import GRAPH_FILE, EncoderSpec
from newleaf.parallel import on_all_cores
from newleaf.vectors import unit

if TYPE_CHECKING:
    from newleaf.encoders.source import Source


class ImageEncoder(GraphEncoder):
    kind = IMAGES
    can_be_tuned = is_8_bit = True
    serving_files = (GRAPH_FILE,)

    @classmethod
    def describe(cls, source: "Source") -> dict[str, Any] | None:
        from newleaf.encoders.source import PREPROCESSOR_FILE

        config, processor = source.config, source.json(PREPROCESSOR_FILE)
        if (family := config.get("model_type")) not in vision_networks.FAMILIES:
            if "image_mean" in processor:
                families = ", ".join(vision_networks.FAMILIES)
                raise source.refusal(f"its type is {family!r}, and for images newleaf runs {families}")
            return None
        if cause := vision_networks.unsupported(config):
            raise source.refusal(cause)
        source.require_network(PREPROCESSOR_FILE)
        is_raw = not processor.get("do_normalize", True)
        mean, deviation = ([0], [1]) if is_raw else (processor["image_mean"], processor["image_std"])
        return {
            "window": vision_networks.side_of(config),
            "pooling": "mean" if family == "resnet" else "first",
            "colours": {"mean": mean, "deviation": deviation},
        }

    @classmethod
    def convert(cls, source: "Source", spec: EncoderSpec, destination: Path) -> None:
        from newleaf.encoders.graphs.vision import build_graph

        weights = vision_networks.network_weights(source.config, source.weights())
        (destination / GRAPH_FILE).write_bytes(build_graph(source.config, weights))
        source.copy_for_tuning(weights, destination)

    def encode(self, inputs: Sequence[Image], *, with_tokens: bool) -> list[Encoded]:
        """Each core decodes and encodes one image at a time."""
        session = self.session

        def run(image: Image) -> Encoded:
            (states,) = session.run(None, {"pixels": self.pixels(image)[None]})
            return Encoded(unit(self.pooler(states))[0].astype(np.float16))

        return list(on_all_cores(run, inputs))

    def reference_inputs(self) -> Sequence[Input]:
        from newleaf.encoders.patterns import patterns

        return patterns()

    def strays(self) -> Sequence[Input]:
        from newleaf.encoders.patterns import collages

        return collages()

    def trial_batch(self) -> Feed:
        return {"pixels": np.ones((1, 3, self.spec.window, self.spec.window), np.float32)}

    def pixels(self, image: Image) -> NDArray[np.float32]:
        """The image as the graph takes it: square, normalised, and with its channels first.

        The picture is squeezed into the square, since a crop could cut off what matters.
        """
        assert self.spec.colours
        square = np.asarray(image.picture().resize((self.spec.window,) * 2), np.float32) / 255
        normalised = (square - self.spec.colours["mean"]) / self.spec.colours["deviation"]
        return normalised.astype(np.float32).transpose(2, 0, 1)


BACKEND = ImageEncoder
