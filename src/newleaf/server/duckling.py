"""Times, numbers and amounts from a bot's Duckling server, as the entities that Rasa makes of them."""

import asyncio
import json
from typing import Any

import httpx2

from newleaf.data.inputs import storable
from newleaf.server.background import Nag
from newleaf.server.metrics import Metrics
from newleaf.server.options import DucklingOptions

_SECONDS = 3  # as in Rasa


class Duckling:
    def __init__(self, options: DucklingOptions, metrics: Metrics) -> None:
        self.options, self.metrics = options, metrics
        self.client = httpx2.AsyncClient(base_url=options.url, trust_env=False)
        self.nag = Nag("Duckling failed, so replies lack its entities")
        language = options.locale and options.locale.partition("_")[0]  # Duckling takes a bare "de" for English
        form = {"tz": options.timezone, "dims": options.dimensions and json.dumps(options.dimensions)}
        form["locale" if language != options.locale else "lang"] = options.locale
        self.form = {name: value for name, value in form.items() if value}

    async def entities(self, text: str) -> list[dict[str, Any]]:
        try:
            async with asyncio.timeout(_SECONDS):
                reply = await self.client.post("/parse", data={**self.form, "text": storable(text)})
            wanted = self.options.dimensions
            return [_entity(match) for match in reply.raise_for_status().json() if not wanted or match["dim"] in wanted]
        except (httpx2.HTTPError, TimeoutError, ValueError, LookupError, TypeError, AttributeError) as error:
            self.metrics.duckling_failures.inc()
            self.nag(type(error).__name__)  # its message may hold the URL's password
            return []


def _entity(match: dict[str, Any]) -> dict[str, Any]:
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
