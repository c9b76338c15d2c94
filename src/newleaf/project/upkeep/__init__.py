"""Keeping a project in order: edit its classes, restore, erase and prune."""
