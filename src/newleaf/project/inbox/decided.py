"""What earlier candidates, and people's decisions about them, mean for today's groups."""

from collections.abc import Mapping, Set

from newleaf.data.inputs import key_of
from newleaf.store.candidates import StoredCandidate


class Decided:
    def __init__(self, earlier: Mapping[int, StoredCandidate], example_keys: Set[str]) -> None:
        keys = {number: set(map(key_of, candidate.inputs)) for number, candidate in earlier.items()}
        still_open = {number: c for number, c in earlier.items() if c.state == "open"}
        by_hand = {number: c for number, c in still_open.items() if c.origin != "discovery"}
        dismissed = {number: c for number, c in earlier.items() if c.state == "dismissed"}
        self.rejected = set[str]().union(*(keys[number] for number in dismissed))
        self.spoken_for = self.rejected.union(*(keys[number] for number in by_hand))  # inputs that are not proposed
        # Candidates whose topics are not proposed again. A dismissal that spared some members keeps the topic open.
        self.held_back = {
            number: c for number, c in (by_hand | dismissed).items() if c.is_new and all(m.taken for m in c.members)
        }
        # What the machine accepted, and is no longer an example. Its topic is left for a person to judge.
        by_machine = {number: c for number, c in earlier.items() if c.state == "accepted" and not c.reviewed}
        self.taken_back = {n: c for n, c in by_machine.items() if c.is_new and keys[n].isdisjoint(example_keys)}
        self.merges_tried = {c.merges for c in by_machine.values()}
        self.open_proposals = {number: c for number, c in still_open.items() if c.origin == "discovery"}
        self.unclaimed = {number: keys[number] for number in self.open_proposals}  # that no group continues yet

    def continued(self, keys: set[str]) -> int | None:
        """The number of the open proposal that a group with these keys continues, or None.

        That is the one it shares most inputs with, if those are over half of the smaller of the two. Each proposal is
        continued only once.
        """
        shared = {
            n: count for n, old in self.unclaimed.items() if 2 * (count := len(old & keys)) > min(len(old), len(keys))
        }
        number = max(shared, key=lambda n: shared[n], default=None)
        self.unclaimed.pop(number or 0, None)
        return number
