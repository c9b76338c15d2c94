"""Traffic: take it in, propose candidates from it, and review those."""
