"""Which files of a folder are a Rasa bot's."""

import re

from newleaf.data.archive import File
from newleaf.data.formats.intake import Intake, blaming
from newleaf.data.text import listing

YAML = ".yml", ".yaml"
MARKDOWN_SECTION = re.compile(r"(?i)(?<![^\r\n])[ \t]*+#++[ \t]*+(intent|synonym|regex|lookup)[ \t]*+:([^\r\n]*)")
_MAY_HOLD_EXAMPLES = ".md", ".txt", ".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet"
_EXAMPLES = re.compile(r"""(?:^|[\r\n]) *["']?nlu["']? *:""")
_OTHER_KEYS = re.compile(r"(?:^|[\r\n])(?:intents|entities|stories|rules|responses) *:")
_CONFIG = "config.yml", "config.yaml"


def files_to_read(files: list[File], intake: Intake) -> list[File]:
    """The files to read of a Rasa bot, or an empty list if these are no bot's.

    As in Rasa, a whole project's examples are those in `data`. Others are for tests.
    """
    with_examples, others, markdown = [], [], ""
    for file in files:
        with blaming(file.name):
            if file.suffix == ".json" and b'"rasa_nlu_data"' in file.data().replace(b"\0", b""):
                with_examples.append(file)
            elif _is_markdown(file):
                with_examples.append(file)
                markdown += intake.text(file)
            elif file.suffix in YAML and _EXAMPLES.search(text := intake.text(file)) and "examples" in text:
                with_examples.append(file)  # an endpoints.yml may have the key nlu too
            elif file.suffix in YAML and _OTHER_KEYS.search(text):
                others.append(file)
    roots = {file.parts[: file.parts.index("data")] for file in with_examples if "data" in file.parts}
    has_domain = [root for root in roots if any(_is_under(file, root, "domain") for file in others)]
    root = min(has_domain, key=lambda root: (len(root), root), default=None)

    def is_read(file: File) -> bool:
        if root is None:
            return "tests" not in file.parts
        return _is_under(file, root, "data") or _is_under(file, root, "domain")

    if not (chosen := list(filter(is_read, with_examples))):
        return []
    strays = [file for file in files if is_read(file) and file.suffix in _MAY_HOLD_EXAMPLES and file not in chosen]
    strays = [file for file in strays if file.suffix != ".txt" or file.parts[-1] not in markdown]  # a lookup's list
    if apart := [file.name for file in [*with_examples, *strays] if file not in chosen]:
        intake.notes.append(f"Passed over, as not the bot's training data: {listing(apart)}. Name a file to read it.")
    return chosen + list(filter(is_read, others)) + _duckling_config(files, root, intake)


def _is_markdown(file: File) -> bool:
    """Whether it is Markdown with Rasa's sections. A README only shows some."""
    if file.suffix != ".md" or file.parts[-1].lower() == "readme.md":
        return False
    return bool(MARKDOWN_SECTION.search(file.data().replace(b"\0", b"").decode("ascii", "ignore")))


def _duckling_config(files: list[File], root: tuple[str, ...] | None, intake: Intake) -> list[File]:
    """The bot's config.yml, if its pipeline has Duckling. Nothing else in it is of use."""
    configs = [file for file in files if file.parts[-1] in _CONFIG and root in (None, file.parts[:-1])]
    for file in sorted(configs, key=lambda file: file.parts[:-1])[:1]:
        with blaming(file.name):
            text = intake.text(file)
            return [file] if "Duckling" in text and not _OTHER_KEYS.search(text) else []
    return []


def _is_under(file: File, root: tuple[str, ...], name: str) -> bool:
    """Whether a file lies in the folder `name` of `root`, or is the file of that name there, with any ending."""
    return file.parts[: len(root)] == root and file.parts[len(root)].partition(".")[0] == name
