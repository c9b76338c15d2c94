"""The command that serves."""

from pathlib import Path
from typing import Annotated

from typer import Option

from newleaf.cli.options import Command, Json, Source, grouped
from newleaf.cli.terminal import working
from newleaf.server.options import DucklingOptions, Options, default_workers


def _duckling(
    duckling: Annotated[
        str | None, Option(metavar="URL", envvar="RASA_DUCKLING_HTTP_URL", help="Add its entities to Rasa's replies.")
    ] = None,
    duckling_locale: Annotated[str | None, Option(metavar="CODE", help="Duckling's locale, such as de_DE.")] = None,
    duckling_timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Duckling's time zone, such as Europe/Berlin.")
    ] = None,
    duckling_dimension: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A dimension to ask Duckling for, such as time. May be repeated; by default, all."),
    ] = None,
) -> DucklingOptions | None:
    details = duckling_locale, duckling_timezone, tuple(duckling_dimension or ())
    return DucklingOptions(duckling, *details) if duckling else None


@grouped(duckling=_duckling)
def serve(
    source: Source,
    host: Annotated[
        str,
        Option(
            metavar="H",
            envvar="NEWLEAF_HTTP_HOST",
            help="The address to listen on. Any but a loopback address needs a token.",
        ),
    ] = Options.host,
    port: Annotated[
        int,
        Option(
            metavar="P",
            envvar="NEWLEAF_HTTP_PORT",
            min=0,
            max=65535,
            help="The port to listen on. 0 takes any that is free.",
        ),
    ] = Options.port,
    record: Annotated[bool, Option("--record", help="Put unknown and doubtful inputs in the inbox, masked.")] = False,
    record_to: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write them to files for discover instead.")
    ] = None,
    token: Annotated[
        str | None, Option(envvar="NEWLEAF_TOKEN", help="The token that a client needs to predict.")
    ] = None,
    review_token: Annotated[
        str | None, Option(envvar="NEWLEAF_REVIEW_TOKEN", help="A token that may also review and release.")
    ] = None,
    workers: Annotated[
        int | None,
        Option(metavar="N", min=1, max=256, help="Processes that run the model (default: one for two cores, up to 8)."),
    ] = None,
    *,
    duckling: DucklingOptions | None,
    json: Json = False,
) -> None:
    """Answer over HTTP, in Rasa's place too, and serve the review page."""
    with working():
        options = Options(host, port, token, review_token, record, record_to, duckling, workers or default_workers())
        from newleaf.cli import show_server
        from newleaf.memory import set_up_for_serving
        from newleaf.server.app import bind, build_server
        from newleaf.server.service import Service

        set_up_for_serving()
        server = build_server(service := Service(source, options))
        listener = bind(options)
    show_server.run(server, listener, service, json)


COMMANDS: list[Command] = [serve]
