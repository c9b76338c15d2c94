"""`newleaf.toml`: the project's settings, which a team can commit."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import regex
import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from tomlkit.exceptions import TOMLKitError

from newleaf.data.clock import zone_name
from newleaf.data.locales import Locale
from newleaf.data.terms import NO_TYPE, TYPES
from newleaf.errors import NewleafError
from newleaf.files import SETTINGS_FILE, write_whole

AUTO = "auto"
REJECT_SHARE = 0.03
# Groups of settings: those that decide when the answer is unknown, those of typed slots, and those of recorded traffic.
_OF_UNKNOWN = "reject_share", "unknown_rule", "increment", "follow_traffic", "min_precision", "min_confidence"
OF_TYPES = "slot_types", "locale", "timezone"
RECORDING = "inbox_limit", "inbox_days", "redact"  # no part of a release; an export takes them along


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    encoder: str = Field(
        default=AUTO, description='a hub name, a folder, or "auto" to choose by the kind and language of the data'
    )
    reject_share: float = Field(
        default=REJECT_SHARE, gt=0, le=0.5, description="share of in-scope input that may be called unknown"
    )
    unknown_rule: Literal["calibrated", "cct"] = Field(default="calibrated", description='"cct" ignores reject_share')
    increment: int = Field(default=1, ge=1, le=1000, description="for the cct rule: new classes expected in a round")
    follow_traffic: bool = Field(
        default=True, description="labelled traffic sets the threshold, unless reject_share is changed"
    )
    min_precision: float = Field(default=0.0, ge=0, lt=1, description="share of the answers given that must be right")
    min_confidence: float = Field(default=0.0, ge=0, lt=1, description="a less confident answer is unknown")
    self_train: bool = Field(default=False, description="also learn from the inbox's unlabelled traffic")
    as_typed: bool = Field(default=False, description="read each text untouched, with its typos and its signature")
    seed: int = Field(default=0, ge=0, lt=2**63, description="for tuning and the slot tagger")
    locale: str = Field(default="", description='of typed slots, such as "en_GB"; by default the examples\' language')
    timezone: str = Field(default="", description='of typed slots, such as "Europe/Berlin"; by default the machine\'s')
    inbox_limit: int = Field(default=50_000, ge=1, le=10**9, description="how many recorded inputs the inbox keeps")
    inbox_days: int = Field(default=90, ge=1, le=36_500, description="how long it keeps one after it was last seen")
    redact: list[str] = Field(
        default=[], description="regexes to mask in recorded text, beside emails and long numbers"
    )
    slot_types: dict[str, str] = Field(default={}, description='such as when = "date"')
    revisions: dict[str, str] = Field(default={}, description="each encoder, pinned when first used")

    @field_validator("redact")
    @classmethod
    def _compiles(cls, patterns: list[str]) -> list[str]:
        if not patterns:
            return patterns
        from newleaf.data.masking import Masker  # its rules take a while to compile

        try:
            Masker(patterns)
        except regex.error as error:
            raise ValueError(f"not a regex: {error}") from None
        return patterns

    @field_validator("slot_types")
    @classmethod
    def _are_types(cls, types: dict[str, str]) -> dict[str, str]:
        for slot, type in types.items():
            if not slot.strip() or type not in (*TYPES, NO_TYPE):
                raise ValueError(
                    f"{slot!r} cannot be a {type!r}. Name a slot, and one of {', '.join(TYPES)} or {NO_TYPE}"
                )
        return dict(sorted(types.items()))

    @field_validator("locale")
    @classmethod
    def _is_a_locale(cls, locale: str) -> str:
        if locale and not str(Locale.of(locale)):
            raise ValueError(f"there is no locale {locale!r}. Give a language, alone or with a region as in en_GB")
        return str(Locale.of(locale))

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, zone: str) -> str:
        if not (name := zone and zone_name(zone)) and zone:
            raise ValueError(f"there is no time zone {zone!r}. Give a name such as Europe/Berlin")
        return name or ""

    @property
    def for_replicas(self) -> str:
        """The recording settings as TOML, which an export takes along."""
        return tomlkit.dumps(self.model_dump(include=set(RECORDING)))

    @property
    def oldest_kept(self) -> datetime:
        """Recorded inputs that were last seen before this have expired."""
        return datetime.now(UTC) - timedelta(days=self.inbox_days)

    @staticmethod
    def meaning_of_unknown(values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a release's settings that decide when the answer is unknown."""
        return Settings.among(values, _OF_UNKNOWN)

    @staticmethod
    def among(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
        """The named ones of a release's settings. A release that was made before a setting existed has its default."""
        return {name: values.get(name, Settings.model_fields[name].default) for name in names}

    @property
    def threshold_follows_traffic(self) -> bool:
        """Whether labelled traffic sets the unknown threshold. It does not if someone changed reject_share."""
        return self.follow_traffic and self.reject_share == REJECT_SHARE

    def differences(self, other: "Settings") -> dict[str, Any]:
        """The settings that differ from `other`'s, with the values that they have here."""
        return {name: value for name, value in self.model_dump().items() if value != getattr(other, name)}

    def changed(self, **changes: Any) -> "Settings":
        """A copy with the changes that are not None."""
        return _validated({**self.model_dump(), **{k: v for k, v in changes.items() if v is not None}}, "The option")


def read_settings(folder: Path) -> Settings:
    return _validated(_document(folder).unwrap(), f"{folder / SETTINGS_FILE}: the setting")


def write_settings(folder: Path, settings: Settings) -> None:
    """Write the settings to `newleaf.toml`. Only values that differ are changed, so the team's comments stay."""
    document = _document(folder)
    # No command sets the recording's settings, and someone may have edited them during a long one.
    values = settings.model_dump(exclude={name for name in RECORDING if name in document})
    stale = {name: value for name, value in values.items() if document.get(name) != value}
    for name, value in stale.items():
        hint = Settings.model_fields[name].description or ""
        document[name] = value if name in document else tomlkit.item(value).comment(hint)
    if stale:
        write_whole(folder / SETTINGS_FILE, tomlkit.dumps(document))


def _document(folder: Path) -> tomlkit.TOMLDocument:
    path = folder / SETTINGS_FILE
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
        cause = str(first["ctx"]["error"]) if first["type"] == "value_error" else cause
        raise NewleafError(f"{what} {first['loc'][0]} is wrong: {cause}.") from None
