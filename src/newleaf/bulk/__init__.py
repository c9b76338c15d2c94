"""Answer files of texts on Ray Data. Only texts and answers travel: the calling process reads and writes the files."""

from newleaf.bulk.jobs import Summary, collect_unknowns, predict_files

__all__ = ["Summary", "collect_unknowns", "predict_files"]
