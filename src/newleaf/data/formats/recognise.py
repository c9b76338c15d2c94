"""Which reader a path takes. Readers are imported as they are needed, since some bring slow libraries."""

import os
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from newleaf.data.archive import File, check_unpacked, files_in, is_readme
from newleaf.data.formats import bio, labelling, media, rasa_project
from newleaf.data.formats.intake import Intake, Row, blaming
from newleaf.data.image import SUFFIXES, Image
from newleaf.data.inputs import DOCUMENT_SUFFIX
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

ZIP = ".zip"
READERS = {
    **dict.fromkeys([".jsonl", ".ndjson"], "records.read_lines"),
    ".json": "json_file.read",
    **dict.fromkeys([".csv", ".tsv"], "delimited.read"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "excel.read"),
    ".parquet": "parquet.read",
    **dict.fromkeys(rasa_project.YAML, "rasa.read"),
    ".md": "rasa_markdown.read",
    **dict.fromkeys([".conll", ".bio", ".iob"], "bio.read_conll"),
    **dict.fromkeys([".txt", ".train", ".valid", ".test", ".ft"], "lines.read"),
}


def rows_at(path: Path, intake: Intake) -> list[Row]:
    rows = list(_rows_at(path, intake))
    if not rows or labelling.TASK not in rows[0].record:
        return rows
    from newleaf.data.formats.labelling.votes import settled

    return settled(rows, intake)


def _rows_at(path: Path, intake: Intake) -> Iterator[Row]:
    if not path.exists():
        raise NewleafError(f"There is no file or folder {path}.")
    if path.is_dir() or path.suffix.lower() == ZIP:
        return _in_archive(path, files_in(path), intake)
    if path.name in bio.TRIO and path.with_name(bio.TRIO[0]).exists():
        return bio.read_trio(
            {name: File.at(sibling) for name in bio.TRIO if (sibling := path.with_name(name)).exists()}, intake
        )
    if path.suffix.lower() in SUFFIXES and not intake.labelled:
        return iter([Row(str(path), None, {"image": Image(path)})])
    return rows_in(File.at(path), intake)


def rows_in(file: File, intake: Intake) -> Iterator[Row]:
    with blaming(file.name):
        if file.suffix == ".spacy":
            raise NewleafError(
                "newleaf does not read spaCy's binary files. Write each of its documents with Doc.to_json, "
                "as a line of a .jsonl file"
            )
        if (reader := READERS.get(file.suffix or ".txt")) is None:
            raise NewleafError(f"newleaf reads folders, and files that end in {', '.join([*READERS, ZIP])}")
        module, _, function = reader.partition(".")
        rows = getattr(import_module(f"newleaf.data.formats.{module}"), function)(file, intake)
        return iter([row for row in rows if "image" not in row.record or _finds_image(row, file, intake)])


def _finds_image(row: Row, file: File, intake: Intake) -> bool:
    """Put the image in the place of its path. False if the row is faulty."""
    try:
        if row.record["image"] and not row.record.get("text"):
            row.record["image"] = _image_beside(file, row.record["image"])
    except NewleafError as error:
        intake.fault(row.file, row.row, error)
        return False
    return True


def _in_archive(path: Path, files: list[File], intake: Intake) -> Iterator[Row]:
    with blaming(str(path)):
        check_unpacked(file.unpacked for file in files if file.suffix not in SUFFIXES)
    folders: dict[tuple[str, ...], dict[str, File]] = defaultdict(dict)
    for file in files:
        folders[file.parts[:-1]][file.parts[-1]] = file
    agents = [
        names["agent.json"]
        for at, names in folders.items()
        if "agent.json" in names and _has_folder(folders, *at, "intents")
    ]
    trios = [names for names in folders.values() if bio.TRIO[0] in names]
    if len(agents) > 1:
        raise NewleafError(f"{path} holds {len(agents)} Dialogflow agents. Name the folder of one.")
    if agents:
        from newleaf.data.formats import dialogflow

        return dialogflow.read(agents[0], files, intake)
    if trios:
        return (row for trio in trios for row in bio.read_trio(trio, intake))
    if bot := rasa_project.files_to_read(files, intake):
        return (row for file in bot for row in rows_in(file, intake))
    data = [file for file in files if not is_readme(file.parts[-1])]
    if len(data) == 1 and data[0].suffix in READERS.keys() - {DOCUMENT_SUFFIX, ".md"}:
        intake.note_readmes([file.name for file in files if file is not data[0]])
        return rows_in(data[0], intake)
    if files and all(map(_may_be_doccano, files)):
        rows = [row for file in files for row in rows_in(file, intake)]
        if not intake.labelled or all(labelling.TASK in row.record for row in rows):
            return iter(rows)
    return media.read(path, files, intake)


def _may_be_doccano(file: File) -> bool:
    """Whether a file may be part of doccano's export, which has a file for each annotator."""
    with blaming(file.name):
        return file.suffix in (".jsonl", ".json", ".csv") and b"Comments" in file.data()


def _has_folder(folders: dict[tuple[str, ...], dict[str, File]], *parts: str) -> bool:
    """Whether the folder with these parts holds a file, at any depth."""
    return any(folder[: len(parts)] == parts for folder in folders)


def _image_beside(listing: File, name: object) -> Image:
    if isinstance(name, Image):
        return name
    if not isinstance(name, str):
        raise NewleafError('"image" must be a path')
    if listing.path is None:
        raise NewleafError("a list in a zip cannot name images. Unpack it first")
    for spelling in (name, name.strip().replace("\\", "/")):  # the list may have been made on Windows
        if os.path.isfile(path := listing.path.parent / spelling):  # noqa: PTH113 (Path's raises for an overlong name)
            return Image(path, name)
    raise NewleafError(f"there is no image {excerpt(name)}. Paths start from this file's folder")
