"""Train the joint network, stage by stage, each until its held-out score stops improving."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list

from newleaf import progress
from newleaf.data import Example
from newleaf.encoders import Encoder
from newleaf.errors import NewleafError
from newleaf.tuning.answers import answer, error_rate
from newleaf.tuning.hardware import accelerated
from newleaf.tuning.network import ENCODER, JointNetwork
from newleaf.tuning.options import Tuning
from newleaf.tuning.pieces import Batch, Outputs, batches_by_length, cut
from newleaf.tuning.schedule import Epoch, Stage, has_ended, is_best, plan_stages, rate_multiplier
from newleaf.tuning.snapshot import Snapshot
from newleaf.tuning.variations import with_other_values
from newleaf.tuning.weights import Start

_EPOCHS, _MOST_EPOCHS, _LEAST_STEPS = 6, 20, 300  # with little data, epochs are added to reach the steps
_RATE, _RATE_WIDTH = 2e-4, 384  # a wider encoder takes smaller steps
_VISION_RATE, _HEAD_RATE = 1e-4, 2e-3
_HEADS, _VARIATIONS, _BATCHES = range(3)  # random streams, each seeded anew so that a resumed run draws the same


@dataclass(frozen=True)
class TuningJob:
    examples: Sequence[Example]
    held_out: Sequence[Example]  # decides when to stop
    tuning: Tuning
    seed: int
    unseen: frozenset[str] = frozenset()  # normalised texts that no variation may spell out

    @cached_property
    def stages(self) -> list[Stage]:
        return plan_stages(self.examples, self.tuning, self.seed)

    @property
    def epochs(self) -> int:
        for_enough_steps = math.ceil(_LEAST_STEPS / math.ceil(len(self.examples) / self.tuning.batch_size))
        return self.tuning.epochs or min(max(_EPOCHS, for_enough_steps), _MOST_EPOCHS)

    def examples_for(self, stage: int, epoch: int) -> list[Example]:
        random = np.random.default_rng([self.seed, stage, epoch, _VARIATIONS])
        return self.stages[stage].view(with_other_values(self.examples, self.unseen, random))

    def digest(self, start: Encoder) -> str:
        """A hash of all that decides the training. It leaves out the blend, so another needs no new training."""
        lines = [[example.line for example in part] for part in (self.examples, self.held_out)]
        parts = (
            start.spec.revision,
            replace(self.tuning, blend=1, epochs=self.epochs),
            self.seed,
            lines,
            sorted(self.unseen),
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Trained:
    network: JointNetwork
    history: list[list[Epoch]]  # by stage
    resumed_after: int  # epochs


def train(encoder: Encoder, job: TuningJob, snapshots: Path) -> Trained:
    """Train every stage, going on from any snapshot. All processes of a launch call this, and the first saves."""
    snapshot = Snapshot.load(snapshots, job.digest(encoder))
    resumed_after = sum(map(len, snapshot.history))
    views = [stage.view(job.examples) for stage in job.stages]
    sizes = [job.epochs * len(view) for view in views]
    with accelerated(job.tuning.batch_size) as accelerator:
        start = Start.of(encoder)
        earlier = start.outputs
        for number, examples in enumerate(views):
            outputs = Outputs.of(examples)
            if number + 1 >= len(snapshot.history):
                torch.manual_seed(int(np.random.default_rng([job.seed, number, 0, _HEADS]).integers(2**63)))
                network = start.network(outputs)
                if number < len(snapshot.history):
                    network.start_from(start.weights | (snapshot.latest or snapshot.best), outputs)
                else:
                    network.start_from(start.weights | snapshot.best, earlier if job.tuning.heads == "kept" else None)
                    snapshot.history.append([])
                run = _StageRun(accelerator, encoder, job, network, snapshot)
                run.finish(snapshots, _ticker(sizes, number))
                del run  # its hooks and optimiser, before the next stage makes its own
            earlier = outputs
        network.load_state_dict(snapshot.best, strict=False)
    return Trained(network, snapshot.history, resumed_after)


def _ticker(sizes: list[int], stage: int) -> Callable[[float], None]:
    return lambda done: progress.report("Tuning", sum(sizes[:stage]) + int(done * sizes[stage]), sum(sizes))


class _StageRun:
    """Trains the last stage in a snapshot's history, from wherever it stands."""

    def __init__(
        self, accelerator: Accelerator, encoder: Encoder, job: TuningJob, network: JointNetwork, snapshot: Snapshot
    ) -> None:
        self.accelerator, self.encoder, self.job = accelerator, encoder, job
        self.network, self.snapshot = network, snapshot
        self.number, self.history = len(snapshot.history) - 1, snapshot.history[-1]
        accelerator.free_memory()
        self.shared = accelerator.prepare(network)
        self.trained = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
        usual = _RATE * min(_RATE_WIDTH / network.width, 2) ** 1.5 if encoder.kind.has_words else _VISION_RATE
        self.rates = job.tuning.learning_rate or usual, _HEAD_RATE
        groups = [
            [p for name, p in self.trained.items() if name.startswith(ENCODER) == of_encoder]
            for of_encoder in (True, False)
        ]
        self.optimiser = torch.optim.AdamW([{"params": group} for group in groups], fused=True)
        for key, value in snapshot.optimiser.items():
            name, _, part = key.partition("/")
            self.optimiser.state[self.trained[name]][part] = value.to(accelerator.device)

    def finish(self, snapshots: Path, tick: Callable[[float], None]) -> None:
        job, snapshot = self.job, self.snapshot
        held_out = job.stages[self.number].view(job.held_out)
        while not has_ended(self.history, job.epochs, job.tuning.patience):
            started = time.process_time()
            steps = self._train_epoch(tick)
            error, loss = self._score(held_out)
            self.history.append(Epoch(steps, time.process_time() - started, error, loss))
            snapshot.latest, snapshot.optimiser = self.network.trained_weights(), {}
            if not all(weight.isfinite().all() for weight in snapshot.latest.values()):
                raise NewleafError(f"Tuning diverged. Lower --learning-rate from {self.rates[0]:g}.")
            if is_best(self.history):
                snapshot.best = self.network.trained_weights()
            if has_ended(self.history, job.epochs, job.tuning.patience):
                snapshot.latest = {}
            else:
                states = {name: self.optimiser.state[parameter] for name, parameter in self.trained.items()}
                snapshot.optimiser = {
                    f"{name}/{k}": v.cpu() for name, state in states.items() for k, v in state.items()
                }
            if self.accelerator.is_main_process:
                snapshot.save(snapshots)

    def _train_epoch(self, tick: Callable[[float], None]) -> int:
        accelerator, job = self.accelerator, self.job
        random = np.random.default_rng([job.seed, self.number, len(self.history), _BATCHES])
        torch.manual_seed(int(random.integers(2**62)) + accelerator.process_index)
        pieces = cut(job.examples_for(self.number, len(self.history)), self.encoder, self.network.outputs)
        batches = batches_by_length(pieces, job.tuning.batch_size, random)
        self.shared.train()
        for step, group in enumerate(batches):
            tick(done := (len(self.history) + (step + 0.5) / len(batches)) / job.epochs)
            for parameters, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
                parameters["lr"] = rate * rate_multiplier(job.tuning, self.number, done)
            # Processes split each batch, so that their number changes the speed and not the training.
            share = group[accelerator.process_index :: accelerator.num_processes]
            batch = Batch.of(share or group[:1], accelerator.device)
            loss = self.network.loss(batch, *self.shared(batch.inputs, batch.first_tokens))
            accelerator.backward(loss * (bool(share) * accelerator.num_processes / len(group)))
            accelerator.clip_grad_norm_(self.trained.values(), 1.0)
            self.optimiser.step()
            self.optimiser.zero_grad()
        return len(batches)

    def _score(self, held_out: Sequence[Example]) -> list[float | None]:
        """The held-out error and loss. The first process computes them for all, so that all stop together."""
        scores: list[float | None] = [None, None]
        if held_out and self.accelerator.is_main_process:
            predictions, loss = answer(self.network, self.encoder, held_out, self.job.tuning.batch_size)
            scores = [error_rate(held_out, predictions), loss]
        return broadcast_object_list(scores)
