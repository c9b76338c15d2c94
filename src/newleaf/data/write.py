"""Write examples out. What is written reads back the same, or is refused."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from newleaf.data.archive import File
from newleaf.data.example import Example
from newleaf.data.formats.intake import ALL, Intake, PlacedError, ReadOptions
from newleaf.data.formats.rasa_project import YAML
from newleaf.data.image import Image
from newleaf.data.inputs import Input, name_of, text_of
from newleaf.data.read import Data, FilePath, read_for, terms_file
from newleaf.data.terms import Term
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError
from newleaf.files import path_from, write_whole
from newleaf.memory import seldom_collecting

_JSONL, _EXCEL = ".jsonl", ".xlsx"
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = _JSONL, *_SEPARATORS, _EXCEL, *YAML
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_575, 32_767  # Excel's limits, less one row for the header


def write_examples(destination: FilePath, data: Data) -> list[str]:
    """Write examples to a new file, and return a list of notes.

    Images with no file, and terms that the format cannot hold, go beside it.

    Args:
        destination: Its ending picks the format: .jsonl, .csv, .tsv, .xlsx, or .yml for Rasa.
        data: Anything that `read_examples` takes or returns.

    Raises:
        NewleafError: The file exists, or an example would not read back the same from that format.

    Examples:
        >>> import newleaf
        >>> newleaf.write_examples("examples.csv", [newleaf.Example("hello", "greet")])
        []
        >>> newleaf.read_examples("examples.csv").examples[0].label
        'greet'
    """
    path, reading, notes = Path(destination), read_for(ALL, [data]), list[str]()
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise NewleafError(f"{path}: newleaf writes files that end in {', '.join(_SUFFIXES)}.")
    beside = terms_file(path) if reading.terms and suffix not in YAML else None
    if taken := [file for file in (path, terms_file(path)) if file.exists()]:
        raise NewleafError(f"{taken[0]} already exists. Name another file.")
    if suffix in YAML and any(isinstance(example.input, Image) for example in reading.examples):
        raise NewleafError(f"{path}: Rasa's YAML cannot hold images. Write {_JSONL} or a table.")
    path.parent.mkdir(parents=True, exist_ok=True)
    examples = reading.examples
    content = _content(path, examples, reading.terms, notes)
    if suffix != _JSONL and examples:
        _check_it_reads_back(path, content, examples)
    if beside:
        write_whole(beside, _content(beside, [], reading.terms, notes))
        what = "synonyms, lookup entries, regexes and slot types"
        notes.append(f"The {len(reading.terms):,} {what} are in {beside}, read with it.")
    write_whole(path, content)
    return notes


def write_sheet(path: Path, guesses: Sequence[tuple[Input, str]]) -> None:
    """Write a table of traffic with a guess beside each input, and an empty column for its label."""
    from newleaf.data.formats import delimited, excel

    if (suffix := path.suffix.lower()) not in (*_SEPARATORS, _EXCEL):
        raise NewleafError(f"{path}: a sheet's name ends in {', '.join([*_SEPARATORS, _EXCEL])}.")
    if path.exists():
        raise NewleafError(f"{path} already exists. Name another file.")
    if suffix == _EXCEL and any(len(text_of(given)) > _CELL_CHARACTERS for given, _ in guesses):
        raise NewleafError(f"{path}: a cell holds {_CELL_CHARACTERS:,} characters, and a text has more. Write CSV.")
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [["image" if any(isinstance(given, Image) for given, _ in guesses) else "text", "label", "guess", "traffic"]]
    rows += [[_image_path(i, path) if isinstance(i, Image) else i, "", guess, "true"] for i, guess in guesses]
    write_whole(path, excel.write(rows) if suffix == _EXCEL else delimited.write(rows, _SEPARATORS[suffix]))


@seldom_collecting()
def _content(path: Path, examples: Sequence[Example], terms: Sequence[Term], notes: list[str]) -> bytes:
    if (suffix := path.suffix.lower()) in YAML:
        from newleaf.data.formats import rasa_writer

        return rasa_writer.write(examples, terms, notes)
    images = [_image_path(e.input, path) if isinstance(e.input, Image) else None for e in examples]
    if suffix == _JSONL:
        return "".join(f"{_line(*pair)}\n" for pair in zip(examples, images, strict=True)).encode()
    from newleaf.data.formats import delimited, excel, table

    if suffix == _EXCEL and len(examples) > _SHEET_ROWS:
        raise NewleafError(f"A sheet holds {_SHEET_ROWS:,} examples, and there are {len(examples):,}. Write CSV.")
    rows = table.cells_of(examples, images)
    return excel.write(rows) if suffix == _EXCEL else delimited.write(rows, _SEPARATORS[suffix])


@seldom_collecting()
def _check_it_reads_back(path: Path, content: bytes, examples: Sequence[Example]) -> None:
    """Read the content that is about to be written, and refuse the first example that would not come back the same."""
    from newleaf.data.formats.recognise import rows_in

    def compared(e: Example) -> tuple[object, ...]:
        slots = (e.slots, *e.suggested_slots) if any_slots else ()
        return e.input, e.label, e.group, e.reviewed, e.traffic, slots

    any_slots, read_back = any(e.slots or e.suggested_slots for e in examples), set()
    for _, _, record in rows_in(
        File(str(path), (path.name,), lambda _: content, path), Intake(ReadOptions(), True, [])
    ):
        with suppress(NewleafError):
            read_back.add(compared(Example.from_record(record)))
    for example in examples:
        if compared(example) not in read_back:
            cause = f"{excerpt(name_of(example.input))} would not read back from {path.suffix}: {_why(example, path)}"
            raise PlacedError(example.source, example.row, f"{cause}. Change it, or write {_JSONL}")


def _why(example: Example, path: Path) -> str:
    """The likely reason why an example does not read back from this format."""
    if path.suffix.lower() == _EXCEL and len(example.line) > _CELL_CHARACTERS:
        return f"a cell holds {_CELL_CHARACTERS:,} characters"
    if any(name and name != name.strip() for name in (example.label, example.group)):
        return "its label or group starts or ends with a space"
    return "the format gives its text or label another meaning"


def _line(example: Example, image: str | None) -> str:
    return json.dumps({**json.loads(example.line), "image": image}, ensure_ascii=False) if image else example.line


def _image_path(image: Image, listing: Path) -> str:
    """The image's path from the folder of the file that lists it. An image with no file is first saved there."""
    file = image.path or _copy(image, listing.with_name(f"{listing.stem}_images"))
    return PurePath(path_from(listing.parent, file.parent), file.name).as_posix()


def _copy(image: Image, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    stem = "".join(c if c.isalnum() or c in "-_" else "_" for c in PurePath(image.name).stem[:40])
    write_whole(file := folder / f"{stem}-{image.digest[:16]}.png", image.png())
    return file
