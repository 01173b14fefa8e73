"""Built-in data sets, and readers for user-supplied files."""

from .errors import Refusal
from .inference.questions import Ambiguous
from .readers.files import read_table

__all__ = ["Ambiguous", "Refusal", "read_table"]
