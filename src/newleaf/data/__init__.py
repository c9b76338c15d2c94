"""Examples, and the readers and checks that produce them."""

from newleaf.data.example import Example, Slot
from newleaf.data.image import Image
from newleaf.data.inputs import Input
from newleaf.data.read import Data, FilePath, Reading, read_examples, read_inputs
from newleaf.data.terms import Term
from newleaf.data.write import write_examples

__all__ = [
    "Data",
    "Example",
    "FilePath",
    "Image",
    "Input",
    "Reading",
    "Slot",
    "Term",
    "read_examples",
    "read_inputs",
    "write_examples",
]
