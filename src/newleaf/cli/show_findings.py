"""What check found, for people."""

from itertools import groupby

from newleaf.checking.finding import Finding
from newleaf.cli.terminal import counted, say
from newleaf.data.text import listing
from newleaf.project.check import Checkup

_HEADINGS = {
    "unreadable row": "Unreadable rows",
    "broken span": "Broken spans",
    "two labels": "One input under two labels",
    "label spelling": "Labels that differ only in case or spacing",
    "wrong label": "Likely wrong labels, the likeliest first",
    "overlapping classes": "Classes that overlap",
    "small class": "Small classes",
    "unmarked value": "Values marked in one row and not in another",
    "overlapping slots": "Overlapping slots",
    "duplicate": "Duplicates",
}
_ROWS_NAMED = 6


def show_checkup(checkup: Checkup, most: int | None) -> None:
    found = counted(len(checkup.findings), "finding") if checkup.findings else "nothing wrong was found"
    say(f"{counted(checkup.examples, 'example')} in {counted(checkup.classes, 'class')}: {found}.", "bold")
    for kind, group in groupby(checkup.findings, lambda finding: finding.kind):
        findings = list(group)
        say()
        say(f"{_HEADINGS[kind]} ({len(findings):,})", "bold")
        for finding in findings[:most]:
            say(f"  {finding.message}")
            say(f"    {_where(finding, _ROWS_NAMED if most else len(finding.rows))}", "dim")
        if most and len(findings) > most:
            say(f"  and {len(findings) - most:,} more. Pass --all for the rest.", "dim")


def _where(finding: Finding, most: int) -> str:
    files = []
    for file, places in groupby(finding.rows, lambda place: place.file):
        rows = sorted({place.row for place in places if place.row})
        files.append(file + (f", row{'s' * (len(rows) > 1)} {listing(list(map(str, rows)), most)}" if rows else ""))
    return "; ".join(files[:most]) + (f"; and {len(files) - most:,} more" if len(files) > most else "")
