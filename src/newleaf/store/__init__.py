"""What a project keeps: one SQLite file and plain files beside it."""
