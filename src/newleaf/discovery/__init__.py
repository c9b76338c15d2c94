"""Finding classes in unlabelled traffic."""
