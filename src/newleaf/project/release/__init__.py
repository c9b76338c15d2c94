"""The path of a release: plan it as a frozen value, build it, compare it with the live one, and commit it."""
