"""The loop: train, grow, discover, accept, promote. `Project` is the one way in for the command line and the server."""

from newleaf.project.project import Project, evaluate_export, load
from newleaf.store.examples import Entry
from newleaf.store.releases import Release

__all__ = ["Entry", "Project", "Release", "evaluate_export", "load"]
