"""`newleaf.toml`: the project's settings, which a team can commit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from tomlkit.exceptions import TOMLKitError

from newleaf.errors import NewleafError
from newleaf.files import write_whole

AUTO = "auto"
_FILE = "newleaf.toml"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    encoder: str = Field(
        AUTO, description='a hub name, a folder, or "auto" to choose by the kind and language of the data'
    )
    reject_share: float = Field(0.03, gt=0, le=0.5, description="share of in-scope input that may be called unknown")
    unknown_rule: Literal["calibrated", "cct"] = Field("calibrated", description='"cct" ignores reject_share')
    increment: int = Field(1, ge=1, le=1000, description="for the cct rule: new classes expected in a round")
    seed: int = Field(0, ge=0, lt=2**63, description="for tuning and the slot tagger")
    revisions: dict[str, str] = Field({}, description="each encoder, pinned when first used")

    @staticmethod
    def meaning_of_unknown(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: values[name] for name in ("reject_share", "unknown_rule", "increment")}

    def changed(self, **changes: Any) -> "Settings":
        """A copy with the changes that are not None."""
        return _validated({**self.model_dump(), **{k: v for k, v in changes.items() if v is not None}}, "The option")


def read_settings(folder: Path) -> Settings:
    return _validated(_document(folder).unwrap(), f"{folder / _FILE}: the setting")


def write_settings(folder: Path, settings: Settings) -> None:
    """Change only the values that differ, so the team's comments stay."""
    document = _document(folder)
    stale = {name: value for name, value in settings.model_dump().items() if document.get(name) != value}
    for name, value in stale.items():
        hint = Settings.model_fields[name].description or ""
        document[name] = value if name in document else tomlkit.item(value).comment(hint)
    if stale:
        write_whole(folder / _FILE, tomlkit.dumps(document))


def _document(folder: Path) -> tomlkit.TOMLDocument:
    path = folder / _FILE
    try:
        return tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.is_file() else "")
    except (TOMLKitError, UnicodeDecodeError) as error:
        raise NewleafError(f"{path} is not valid TOML: {error}.") from None


def _validated(values: dict[str, Any], what: str) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        known = f"the settings are {', '.join(Settings.model_fields)}"
        cause = known if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise NewleafError(f"{what} {first['loc'][0]} is wrong: {cause}.") from None
