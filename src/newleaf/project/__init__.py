"""The loop: train, grow, discover, accept, promote."""

from newleaf.project.project import Project, evaluate, load

__all__ = ["Project", "evaluate", "load"]
