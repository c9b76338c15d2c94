"""One system on the Grow protocol, in its own environment. peers.py runs this, and reads the JSON on its last line.

Each system has train, grow, save, load and predict. `predict` gives, for each text, a label and how familiar it is.
"""

import json
import statistics
import sys
import time
from pathlib import Path

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Newleaf:
    encoder = "auto"

    def train(self, rows, folder):
        import newleaf

        self.project = newleaf.Project(folder / "project")
        self.project.train(rows, encoder=self.encoder)
        self.model = self.project.model()

    def grow(self, old, new):
        assert self.project.grow(new).live
        self.model = self.project.model()

    def save(self, folder):
        self.project.export(folder)

    def load(self, folder):
        import newleaf

        self.model = newleaf.load(folder)

    def predict(self, texts):
        return [(answer.best_guess, -answer.novelty) for answer in self.model.predict(texts)]


class NoEncoder(Newleaf):
    encoder = "none"


class FastText:
    """It cannot add a class, so it is trained again."""

    def train(self, rows, folder):
        import fasttext

        self.folder, file = folder, folder / "rows.txt"
        shuffled = sorted(rows, key=lambda row: row["text"][::-1])
        file.write_text("".join(f"__label__{row['label']} {row['text']}\n" for row in shuffled))
        settings = {"epoch": 50, "lr": 1.0, "wordNgrams": 2, "minn": 3, "maxn": 5, "bucket": 200_000}
        self.model = fasttext.train_supervised(str(file), thread=CORES, verbose=0, **settings)

    def grow(self, old, new):
        self.train(old + new, self.folder)

    def save(self, folder):
        folder.mkdir()
        self.model.save_model(str(folder / "model.bin"))

    def load(self, folder):
        import fasttext

        self.model = fasttext.load_model(str(folder / "model.bin"))

    def predict(self, texts):
        labels, chances = self.model.predict(texts)
        return [(own[0].removeprefix("__label__"), float(top[0])) for own, top in zip(labels, chances, strict=True)]


class SetFit:
    """500 contrastive steps. A grow refits the head on all the examples."""

    def train(self, rows, folder):
        from datasets import Dataset
        from setfit import SetFitModel, Trainer, TrainingArguments

        self.model = SetFitModel.from_pretrained(ENCODER)
        options = TrainingArguments(str(folder), max_steps=500, num_iterations=1, save_strategy="no", report_to="none")
        Trainer(self.model, options, Dataset.from_list(rows)).train()

    def grow(self, old, new):
        self.model.fit([row["text"] for row in old + new], [row["label"] for row in old + new], num_epochs=1)

    def save(self, folder):
        self.model.save_pretrained(folder)

    def load(self, folder):
        from setfit import SetFitModel

        self.model = SetFitModel.from_pretrained(str(folder))

    def predict(self, texts):
        chances = self.model.predict_proba(texts, as_numpy=True, show_progress_bar=False)
        return [(str(self.model.model_head.classes_[own.argmax()]), float(own.max())) for own in chances]


class Adaptive:
    def train(self, rows, folder):
        from adaptive_classifier import AdaptiveClassifier

        self.model = AdaptiveClassifier(ENCODER)
        self.grow([], rows)

    def grow(self, old, new):
        self.model.add_examples([row["text"] for row in new], [row["label"] for row in new])

    def save(self, folder):
        self.model.save(str(folder))

    def load(self, folder):
        from adaptive_classifier import AdaptiveClassifier

        self.model = AdaptiveClassifier.load(str(folder))

    def predict(self, texts):
        ranked = self.model.predict_batch(texts) if len(texts) > 1 else [self.model.predict(texts[0])]
        return [(own[0][0], float(own[0][1])) for own in ranked]


SYSTEMS = {"newleaf": Newleaf, "newleaf, no encoder": NoEncoder, "fasttext": FastText, "setfit": SetFit}
SYSTEMS["adaptive-classifier"] = Adaptive


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def protocol(system, job, folder):
    _, train = timed(system.train, job["old"], folder)
    before = system.predict(job["test"])
    _, grow = timed(system.grow, job["old"], job["new"])
    system.predict(job["test"][:100])
    after, batch = timed(system.predict, job["test"])
    one = statistics.median(timed(system.predict, [text])[1] for text in job["test"][::15])
    system.save(folder / "saved")
    answers = {"before": before, "after": after, "outside": system.predict(job["outside"])}
    results = {"train_seconds": train, "grow_seconds": grow, "one_ms": 1000 * one, "per_second": len(after) / batch}
    if isinstance(system, Newleaf):
        system.project.rollback()
        results["grow_one_class_seconds"] = timed(system.grow, job["old"], job["new"][:20])[1]
    return results | {"answers": answers}


def plain_encoder(texts):
    """The encoder alone, in PyTorch at full precision."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(ENCODER)
    model.encode(texts[:100])
    return {"per_second": len(texts) / timed(model.encode, texts)[1]}


if __name__ == "__main__":
    name, step, place, CORES = *sys.argv[1:3], Path(sys.argv[3]), int(sys.argv[4])
    if step == "answer":  # as a server does: load, and answer one text after another
        (served := SYSTEMS[name]()).load(place / "saved")
        served.predict(["what is my balance"])
        result = {"answered_at": time.time()}
        for number in range(200):
            served.predict([f"send {number} dollars to my savings"])
        status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
        result["megabytes"] = int(status["VmHWM"].split()[0]) / 1024
    else:
        given = json.loads((place / "job.json").read_text())
        result = plain_encoder(given["test"]) if step == "encode" else protocol(SYSTEMS[name](), given, place)
    print(f"\n{json.dumps(result)}")
