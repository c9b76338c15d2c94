"""The loop: train, grow, discover, accept, promote."""

from newleaf.project.project import Project, load

__all__ = ["Project", "load"]
