"""What a command's words stand for: texts, files of examples, or the paths of what the model classifies."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from newleaf.cli.options import ReadWith
from newleaf.cli.terminal import say_notes
from newleaf.errors import NewleafError

if TYPE_CHECKING:
    from newleaf import Model
    from newleaf.data.inputs import Given
    from newleaf.data.read import Unread


def gather_inputs(model: "Model", words: list[str], file: Path | None, read_with: ReadWith) -> "list[Given]":
    """Collect the inputs to predict from the arguments and --file or, with neither, from standard input."""
    from newleaf.data.formats.intake import ReadOptions
    from newleaf.data.formats.recognise import READERS, ZIP
    from newleaf.data.image import SUFFIXES
    from newleaf.data.read import read_document, read_inputs, read_piped_inputs

    inputs: list[Given] = []
    notes: list[str] = []
    decoding = ReadOptions(encoding=read_with["encoding"], fields=model.fields)
    if not words and file is None:
        inputs += read_piped_inputs(sys.stdin.buffer.read(), notes, decoding)
    for word in words:
        exists, ending = os.path.exists(word), word.lower()  # noqa: PTH110 (Path's raises for an overlong name)
        if exists and model.kind.in_files and (Path(word).is_dir() or ending.endswith(ZIP)):
            inputs += read_inputs(word, notes, decoding)
        elif exists and ending.endswith(SUFFIXES):
            inputs.append(Path(word))
        elif model.takes_documents and (exists or ending.endswith((".txt", ZIP, os.sep))):
            if not exists:
                raise NewleafError(f"There is no file or folder {word}.")
            inputs += read_document(Path(word), notes, decoding) if ending.endswith(".txt") else [Path(word)]
        else:
            inputs.append(word)
            if (ending.endswith((*READERS, ZIP)) or (exists and word.endswith(os.sep))) and not notes:
                notes.append(f"{word} is taken as one input. To read inputs from it, use --file.")
    inputs += read_inputs(file, notes, ReadOptions(**read_with, fields=model.fields)) if file else ()
    say_notes(notes)
    return inputs


def data_files(paths: list[Path], read_with: ReadWith) -> "Unread":
    """Pair the paths with the options for reading them. Nothing is read yet."""
    from newleaf.data.formats.intake import ReadOptions
    from newleaf.data.read import Unread

    return Unread(paths, ReadOptions(**read_with))


def regression_files(paths: list[Path] | None, read_with: ReadWith) -> "Unread | None":
    """As `data_files`, for --test. The options describe the training data, so these follow them only where they fit."""
    return data_files(paths, read_with | {"sheet": None, "split": None, "insist": False}) if paths else None
