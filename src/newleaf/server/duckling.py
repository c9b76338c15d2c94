"""Times, numbers and amounts from a bot's Duckling server, as the entities that Rasa makes of them."""

import asyncio
import json
from typing import Any
from zoneinfo import ZoneInfo

import httpx2

from newleaf.data.clock import Clock
from newleaf.data.inputs import storable
from newleaf.server.background import ThrottledWarning
from newleaf.server.metrics import Metrics
from newleaf.server.options import DucklingOptions

_TIMEOUT_SECONDS = 3  # as in Rasa


class Duckling:
    def __init__(self, options: DucklingOptions, metrics: Metrics) -> None:
        self.options, self.metrics = options, metrics
        self.client = httpx2.AsyncClient(base_url=options.url, trust_env=False)
        self.warn = ThrottledWarning("Duckling failed, so replies lack its entities")
        language = options.locale and options.locale.partition("_")[0]  # Duckling takes a bare "de" for English
        form = {"tz": options.timezone, "dims": options.dimensions and json.dumps(options.dimensions)}
        form["locale" if language != options.locale else "lang"] = options.locale
        self.form = {name: value for name, value in form.items() if value}

    async def entities(self, text: str, clock: Clock) -> list[dict[str, Any]]:
        """Ask Duckling for the text's entities. If it fails, there are none."""
        form = {**self.form, "text": storable(text)}
        if isinstance(clock.zone, ZoneInfo):
            form["tz"] = clock.zone.key
        if clock.moment:
            form["reftime"] = str(round(1000 * clock.local(self.options.timezone or "").timestamp()))
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                reply = await self.client.post("/parse", data=form)
            wanted = self.options.dimensions
            return [
                entity_of(match) for match in reply.raise_for_status().json() if not wanted or match["dim"] in wanted
            ]
        except (httpx2.HTTPError, TimeoutError, ValueError, LookupError, TypeError, AttributeError) as error:
            self.metrics.duckling_failures.inc()
            self.warn(type(error).__name__)  # its message may hold the URL's password
            return []


def merged(of_model: list[dict[str, Any]], of_duckling: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Join the model's entities with Duckling's.

    Where two of one name overlap, Duckling's is kept, and takes any role and group from the model's.
    """
    by_character = {
        (entity["entity"], place): entity for entity in of_duckling for place in range(entity["start"], entity["end"])
    }
    kept = []
    for entity in of_model:
        keys = ((entity["entity"], place) for place in range(entity["start"], entity["end"]))
        if overlapping := next((by_character[key] for key in keys if key in by_character), None):
            overlapping |= {key: entity[key] for key in entity if key.endswith(("role", "group"))}
        else:
            kept.append(entity)
    return kept + of_duckling


def entity_of(match: dict[str, Any]) -> dict[str, Any]:
    """What Rasa makes of one of Duckling's matches."""
    details = match["value"]
    interval = {end: details.get(end, {}).get("value") for end in ("to", "from")}
    return {
        "start": match["start"],
        "end": match["end"],
        "text": match["body"],
        "value": interval if details.get("type") == "interval" else details.get("value"),
        "confidence": 1.0,
        "additional_info": details,
        "entity": match["dim"],
        "extractor": "DucklingEntityExtractor",
    }
