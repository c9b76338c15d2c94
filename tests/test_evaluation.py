import random

import pytest
from corpus import classes, marked, texts
from nervaluate import Evaluator
from sklearn.metrics import f1_score, roc_auc_score

from newleaf import Example, Prediction, Project
from newleaf.evaluation.evidence import Evidence, ExampleSet, Strays
from newleaf.evaluation.gate import judge
from newleaf.evaluation.metrics import score
from newleaf.evaluation.trials import Trial
from newleaf.model import Guess, PredictedSlot


def answer(markup, guess, novelty=0.1):
    parse = marked(markup, guess)
    slots = [PredictedSlot(s.name, s.start, s.end, "", "", 1.0) for s in parse.slots]
    return Prediction(parse.text, None if novelty > 0.5 else guess, 1.0, novelty, 1, [Guess(guess, 1.0)], slots)


def test_scores_on_a_worked_example():
    pairs = [
        (marked("to [Oslo](city) [now](time)", "fly"), answer("to [Oslo](city) [now](time)", "fly", novelty=0.6)),
        (marked("to [New York](city)", "fly"), answer("to New [York](city)", "fly")),  # a substitution
        (marked("in [Rome](city)", "stay"), answer("in [Rome](time)", "fly")),  # label, deletion, insertion
        (marked("a room", "stay"), answer("a room", "stay")),
        (Example("a joke", None), answer("a joke", "stay", novelty=0.9)),
    ]
    report = score(pairs)
    assert (report.accuracy, report.answered_accuracy, report.icer, report.exact_match) == (3 / 4, 2 / 4, 1 / 4, 2 / 4)
    assert report.semer == (1 + 3) / (4 + 4)
    assert report.slot_f1 == 2 * 2 / (4 + 4)
    unknown = report.unknown
    assert (unknown.in_scope_rejected, unknown.out_of_scope_caught, unknown.auroc) == (1 / 4, 1, 1)
    assert vars(report.classes["fly"]) == {
        "precision": 1 / 2,
        "recall": 1 / 2,
        "f1": 1 / 2,
        "support": 2,
        "unknown": 1 / 2,
    }
    assert [vars(pair) for pair in report.confusions] == [{"label": "stay", "predicted": "fly", "count": 1}]


def test_scores_agree_with_other_implementations():
    chance = random.Random(0)

    def markup():
        return " ".join(chance.choice(["w", "[w](x)", "[w](y)"]) for _ in range(4))

    pairs = [
        (
            marked(markup(), chance.choice([*"abc", None])),
            answer(markup(), chance.choice("abc"), chance.randrange(9) / 9),
        )
        for _ in range(300)
    ]
    report, labelled = score(pairs), [(e, a) for e, a in pairs if e.label]
    truth, guesses = zip(*((e.label, a.best_guess) for e, a in labelled), strict=True)
    assert report.macro_f1 == pytest.approx(f1_score(truth, guesses, average="macro"))
    outside, novelties = zip(*((e.label is None, a.novelty) for e, a in pairs), strict=True)
    assert report.unknown.auroc == pytest.approx(roc_auc_score(outside, novelties))
    expected, found = (
        [[{"label": s.name, "start": s.start, "end": s.end} for s in item.slots] for item in side]
        for side in zip(*labelled, strict=True)
    )
    oracle = Evaluator(expected, found, tags=["x", "y"], loader="dict").evaluate()
    assert report.slot_f1 == pytest.approx(oracle["overall"]["strict"].f1)


def gate_on(size, broken, fixed=0, now="other"):
    """Twenty classes of `size` examples. `broken` maps a class to how many of its answers turn wrong."""
    trials = []
    for number in range(20):
        label = f"c{number}"
        right, wrong = answer("x", label), answer("x", now or label, novelty=0.1 if now else 0.9)
        for row in range(size):
            turns_wrong, turns_right = row < broken.get(number, 0), row >= size - fixed
            trials.append(Trial(Example("x", label), wrong if turns_right else right, wrong if turns_wrong else right))
    labels = {trial.example.label for trial in trials}
    held_out = ExampleSet("held out", trials, trials, [(trial.example, trial.after) for trial in trials], [])
    return judge(Evidence(labels, labels, [held_out], Strays(None, [wrong], None)), allow=[], force=False)


@pytest.mark.parametrize(
    ("size", "broken", "fixed", "kinds"),
    [
        (30, {0: 10}, 0, ["recall"]),
        (30, {0: 9}, 0, []),
        (3, {0: 1}, 0, []),
        (3, {0: 1, 1: 1}, 0, []),  # 3.3 points, but two flips may be noise
        (50, dict.fromkeys(range(20), 1), 0, ["accuracy"]),
        (50, dict.fromkeys(range(19), 1), 0, []),
        (50, dict.fromkeys(range(20), 3), 3, []),
    ],
)
def test_the_gate_refuses_large_drops_that_are_not_noise(size, broken, fixed, kinds):
    gate = gate_on(size, broken, fixed)
    assert ([damage.kind for damage in gate.damage], gate.verdict) == (kinds, "refused" if kinds else "passed")
    assert len(gate.untested) == (20 if size < 5 else 0)


def test_the_gate_counts_unknown_as_wrong():
    (damage,) = gate_on(30, {3: 11}, now=None).damage
    assert damage.message == "'c3' loses 11 of 30 right answers, mostly to unknown."


def test_confidence_matches_accuracy_on_noisy_labels(encoder, tmp_path):
    chance = random.Random(0)

    def noisy(seed):
        rows = classes("abcd", 200, seed=seed)
        return [Example(e.text, chance.choice("abcd") if chance.random() < 0.3 else e.label) for e in rows]

    project, fresh = Project(tmp_path / "p"), noisy(1)
    project.train(noisy(0), encoder=encoder)
    confidence = sum(prediction.confidence for prediction in project.predict(texts(fresh))) / len(fresh)
    assert confidence == pytest.approx(project.evaluate(fresh).accuracy, abs=0.08)
