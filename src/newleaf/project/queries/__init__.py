"""What the review page shows, read from the project. Nothing here changes it."""

from newleaf.project.queries.candidates import CandidateQueries
from newleaf.project.queries.inputs import InputQueries
from newleaf.project.queries.project import ProjectQueries
from newleaf.project.queries.questions import QuestionQueue
from newleaf.project.queries.releases import ReleaseQueries
from newleaf.project.queries.scores import ScoreQueries
from newleaf.store.database import Database
from newleaf.store.live_examples import LiveExamples


class ReviewQueries:
    """Where a query takes a `model`, that is the one which answers the page."""

    def __init__(self, database: Database) -> None:
        self.live_examples = LiveExamples()
        self.project = ProjectQueries(database)
        self.candidates = CandidateQueries(database)
        self.inputs = InputQueries(database, self.live_examples)
        self.questions = QuestionQueue(database, self.live_examples)
        self.releases = ReleaseQueries(database)
        self.scores = ScoreQueries(database)
