"""Each path of encoders beside its reference library on real sentences, and what `compare_encoders` says of them.

The static vectors are distilled from MiniLM by model2vec's recipe: each token's own embedding, reduced by PCA to 256
dimensions and weighted by its rank in the vocabulary.
"""

import tempfile
from functools import partial
from pathlib import Path

import common
import numpy as np

import newleaf
from newleaf.encoders import open_encoder
from newleaf.encoders.checkpoint import fetch
from newleaf.vectors import unit

MINILM, GRANITE = "sentence-transformers/all-MiniLM-L6-v2", "ibm-granite/granite-embedding-small-english-r2"
E5, MINILM_AS_ONNX = "intfloat/e5-small-v2", "Xenova/all-MiniLM-L6-v2"
STATIC = Path(__file__).parent / "cache/static-minilm"
SENTENCES = 200  # from each data set


def distil() -> str:
    import torch
    from model2vec import StaticModel
    from sklearn.decomposition import PCA
    from transformers import AutoModel, AutoTokenizer

    if not STATIC.exists():
        tokenizer, network = AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM)
        ids = torch.tensor([[tokenizer.cls_token_id, i, tokenizer.sep_token_id] for i in range(len(tokenizer))])
        with torch.no_grad():
            vectors = torch.cat([network(batch).last_hidden_state.mean(1) for batch in ids.split(512)]).numpy()
        frequencies = 1 / np.arange(2, len(vectors) + 2)
        weights = (1e-4 / (1e-4 + frequencies / frequencies.sum())).astype("f")
        reduced = PCA(256, random_state=0).fit_transform(vectors)
        StaticModel(reduced, tokenizer.backend_tokenizer, weights=weights).save_pretrained(STATIC)
    return str(STATIC)


def agreement(data: Path, name: str) -> dict[str, object]:
    """Cosines between newleaf's embeddings and the reference library's, in single precision."""
    from model2vec import StaticModel
    from sentence_transformers import SentenceTransformer

    tests = (common.read(data / source, "test") for source in ("clinc150", "banking77", "massive-en"))
    texts = [example.text for test in tests for example in test[:: len(test) // SENTENCES][:SENTENCES]]
    if name == "static":
        expected = StaticModel.from_pretrained(name := distil()).encode(texts)
    else:
        expected = SentenceTransformer(MINILM if name == MINILM_AS_ONNX else name, model_kwargs={"dtype": "float32"})
        expected = expected.encode(texts)
    with tempfile.TemporaryDirectory() as folder:
        fetch(name).convert(Path(folder))
        encoder = open_encoder(Path(folder))
        found = np.array([item.embedding for item in encoder.encode(texts, with_tokens=False)], float)
    cosines = (unit(found) * unit(expected.astype(float))).sum(1, dtype=float)
    figures = {"mean": round(cosines.mean(), 5), "least": round(cosines.min(), 5)}
    return {"backend": encoder.spec.backend, **figures}


def comparison(data: Path) -> dict[str, object]:
    trials = newleaf.compare_encoders(data / "train_10.jsonl", encoders=[E5, GRANITE, distil(), "none"]).to_dict()
    rows = {Path(row.pop("encoder")).name: {k: v and round(v, 4) for k, v in row.items()} for row in trials["trials"]}
    return rows


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    names = MINILM, E5, GRANITE, MINILM_AS_ONNX, "static"
    runs = {f"agreement {name}": partial(agreement, options.data, name) for name in names}
    runs |= {f"compared on {name}": partial(comparison, options.data / name) for name in ("banking77", "clinc150")}
    common.run("encoder_paths", runs, options.again)
