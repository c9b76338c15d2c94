"""Everything that is reduced so that the experiments fit two cores, beside its full size."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    name: str
    small_side: int  # pixels, for the CNN and LeNet-5
    resnet_side: int
    tokens: int  # from the start of a text
    merges: int  # word vectors into one, by their mean
    vector_width: int  # of word vectors, after PCA
    width: int  # of the first layer of the CNN and the text ResNet
    transformer_layers: int
    bert: str
    bert_tokens: int
    frozen: bool  # whether a pretrained network is run only once, and a dense layer above it learns
    first_steps: int  # the first training has at least these, and the epochs of a round
    epochs: int  # in a round


REDUCED = Size(
    name="reduced",
    small_side=32,
    resnet_side=160,
    tokens=512,
    merges=32,
    vector_width=128,
    width=32,
    transformer_layers=2,
    bert="sentence-transformers/all-MiniLM-L6-v2",
    bert_tokens=256,
    frozen=True,
    first_steps=1000,
    epochs=40,
)
FULL = Size(
    name="full",
    small_side=64,
    resnet_side=224,
    tokens=512,
    merges=1,
    vector_width=300,
    width=64,
    transformer_layers=6,
    bert="google-bert/bert-base-uncased",
    bert_tokens=512,
    frozen=False,
    first_steps=3000,
    epochs=40,
)
