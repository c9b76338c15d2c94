"""What earlier candidates, and people's decisions about them, mean for today's groups."""

from collections.abc import Mapping, Sequence

from newleaf.data.inputs import key_of
from newleaf.store.candidates import StoredCandidate


class Decided:
    def __init__(self, earlier: Mapping[int, StoredCandidate]) -> None:
        keys = {number: set(map(key_of, c.inputs)) for number, c in earlier.items() if c.state != "accepted"}
        still_open = {number: c for number, c in earlier.items() if c.state == "open"}
        dismissed = {number: c for number, c in earlier.items() if c.state == "dismissed"}
        self.rejected = set[str]().union(*(keys[number] for number in dismissed))
        # Where some members were spared, the person has not turned the topic down.
        self.unwanted = [keys[number] for number, c in dismissed.items() if all(m.taken for m in c.members)]
        self.in_unwanted = set[str]().union(*self.unwanted)
        self.edited = set[str]().union(*(keys[number] for number, c in still_open.items() if c.origin != "discovery"))
        self.open_proposals = {number: c for number, c in still_open.items() if c.origin == "discovery"}
        self.unclaimed = {number: keys[number] for number in self.open_proposals}

    def free(self, rows: Sequence[int], keys: Sequence[str]) -> list[int]:
        """Those of a group's rows that can be proposed. None can, if it is mostly something that was dismissed."""
        held = {keys[row] for row in rows}
        if 2 * len(held & self.in_unwanted) >= len(held) or any(
            2 * len(old & held) >= len(old) for old in self.unwanted
        ):
            return []
        return [row for row in rows if keys[row] not in self.rejected and keys[row] not in self.edited]

    def continued(self, keys: set[str]) -> int | None:
        """The open candidate that it shares most with, if that is most of either."""
        shared = {
            n: count for n, old in self.unclaimed.items() if 2 * (count := len(old & keys)) > min(len(old), len(keys))
        }
        number = max(shared, key=lambda n: shared[n], default=None)
        self.unclaimed.pop(number or 0, None)
        return number
