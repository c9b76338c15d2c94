import sys

import corpus
import numpy as np
import pytest

import newleaf
from newleaf import NewleafError, Project
from newleaf.encoders.ngrams import Vocabulary, hash_ngrams


@pytest.mark.parametrize("slot", [None, pytest.param("city", marks=pytest.mark.slow)])
def test_the_whole_loop_needs_no_download_and_no_onnx_runtime(tmp_path, monkeypatch, request, slot):
    if slot:
        request.getfixturevalue("one_fold")
    for name in ("onnxruntime", "newleaf.encoders.checkpoint"):
        monkeypatch.setitem(sys.modules, name, None)
    project, fresh = Project(tmp_path / "p"), corpus.classes("abcd", 10, slot=slot, seed=1)
    project.train(corpus.classes("abc", 40, slot=slot), encoder="none")
    assert [answer.label for answer in project.predict(["qzxv wkp", "12345"])] == [None, None]
    (candidate,) = project.discover(corpus.texts(corpus.rows("d", 3, 30, slot=slot)) + corpus.strays(20)).candidates
    project.accept(candidate.id, "d")
    assert project.grow().notes == [] and project.releases()[-1].gate["verdict"] == "passed"
    project.export(tmp_path / "export")
    model = newleaf.load(tmp_path / "export")
    assert corpus.recall(model, fresh) >= 0.9
    together = model.predict(corpus.texts(fresh))
    assert sum(corpus.spans(answer) == corpus.spans(e) for e, answer in zip(fresh[:30], together, strict=False)) >= 27
    assert [own.novelty for own in together] == pytest.approx([model.predict(e.text).novelty for e in fresh], abs=1e-4)


def test_it_refuses_images_and_tuning_and_a_train_can_add_an_encoder(tmp_path, image_kind, encoder):
    with pytest.raises(NewleafError, match="takes text"):
        Project(tmp_path / "i").train(image_kind.examples(3), encoder="none")
    (project := Project(tmp_path / "p")).train(examples := corpus.classes("abc", 20), encoder="none")
    with pytest.raises(NewleafError, match="no neural encoder"):
        project.grow(tune=True)
    assert project.train(examples, encoder=encoder).live and project.model().encoder.knows_meaning


def test_many_hashes_are_found_as_a_few_are():
    vocabulary = Vocabulary.of(hash_ngrams(corpus.strays(300)))
    hashes = np.append(hash_ngrams(corpus.strays(900, seed=1)).indices, [0, 2**30 - 1])
    in_pieces = [vocabulary.find(piece) for piece in np.array_split(hashes, 20)]
    for together, pieces in zip(vocabulary.find(hashes), zip(*in_pieces, strict=True), strict=True):
        assert len(hashes) > 20_000 and np.array_equal(together, np.concatenate(pieces))


def test_many_texts_get_the_same_vectors_in_parts_as_all_at_once(monkeypatch):
    texts = ["", *corpus.strays(200), "", ""]
    vocabulary = Vocabulary.of(hash_ngrams(texts[:50]))
    whole = vocabulary.vectors(hash_ngrams(texts))
    monkeypatch.setattr("newleaf.encoders.ngrams._AT_ONCE", 30)
    in_parts = vocabulary.vectors(hash_ngrams(texts))
    assert in_parts.shape == whole.shape and whole.nnz and not (in_parts != whole).nnz
