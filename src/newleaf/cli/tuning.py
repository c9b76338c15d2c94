"""The options of --tune, which train and grow share."""

from typing import Annotated, Any

import typer

from newleaf.errors import NewleafError
from newleaf.tuning import options
from newleaf.tuning.options import Tuning


def _option(text: str, default: object, metavar: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=f"With --tune: {text} (default: {default}).")


Tune = Annotated[bool, typer.Option("--tune", help="Fine-tune the encoder too. Takes minutes, and the train extra.")]
Stages = Annotated[int | None, _option("learn the classes in N stages, a group at a time", Tuning.stages, "N")]
Mask = Annotated[
    options.Mask | None,
    _option("later stages' examples hide their intents, their slots too, or are absent", Tuning.mask),
]
Order = Annotated[options.Order | None, _option("gradual takes the groups with least data first", Tuning.order)]
Rate = Annotated[options.Rate | None, _option("the learning rate from stage 2 on", Tuning.rate)]
Heads = Annotated[options.HeadsRule | None, _option("the heads from one stage or tuning to the next", Tuning.heads)]
Epochs = Annotated[int | None, _option("the most epochs in a stage", "by the amount of data", "N")]
Patience = Annotated[int | None, _option("end a stage after N epochs with no gain", Tuning.patience, "N")]
BatchSize = Annotated[int | None, _option("examples in each step", Tuning.batch_size, "N")]
LearningRate = Annotated[float | None, _option("the encoder's peak learning rate", "by its width", "RATE")]
Blend = Annotated[float | None, _option("how much of the change in weights to keep", Tuning.blend, "SHARE")]


def tuning_options(
    tune: Tune = False,
    stages: Stages = None,
    mask: Mask = None,
    order: Order = None,
    rate: Rate = None,
    heads: Heads = None,
    epochs: Epochs = None,
    patience: Patience = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    blend: Blend = None,
) -> Tuning | bool:
    """Return the Tuning that the options describe, or False without --tune."""
    chosen = {name: value for name, value in locals().items() if name != "tune" and value is not None}
    if not tune:
        if chosen:
            raise typer.BadParameter(f"--{next(iter(chosen)).replace('_', '-')} needs --tune.")
        return False
    try:
        return Tuning(**chosen)
    except NewleafError as error:
        raise typer.BadParameter(str(error)) from None


def is_secondary_process() -> bool:
    """Whether this is not the first process of an accelerate launch. Only the first prints the outcome."""
    from newleaf.tuning.launch import is_first

    return not is_first()
