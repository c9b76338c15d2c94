"""Everything that is reduced so that the experiments fit two cores, beside its full size."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    name: str
    small_side: int  # pixels, for the CNN and LeNet-5
    resnet_side: int
    tokens: int  # from the start of a text
    vector_width: int  # of word vectors, after PCA
    width: int  # of the first layer of the CNN and the text ResNet
    transformer_layers: int
    bert: str
    frozen: bool  # whether the pretrained networks learn only in their last block
    first_steps: int  # the first training has at least these, and the epochs of a round
    epochs: int  # in a round, for a pretrained network
    epochs_from_scratch: int
    transformer_merges: int  # tokens into one, by their mean


REDUCED = Size("reduced", 32, 96, 128, 96, 32, 2, "sentence-transformers/all-MiniLM-L6-v2", True, 300, 4, 12, 4)
FULL = Size("full", 64, 224, 512, 300, 64, 6, "google-bert/bert-base-uncased", False, 3000, 20, 20, 1)
