"""Input files. `reading` gives any of them as a `Table`, and each kind of file says which columns it wants."""

from interleave.readers.formats import file_format
from interleave.readers.layouts import Fields
from interleave.readers.table import Table
from interleave.readers.text import Text

__all__ = ["Fields", "Table", "Text", "file_format"]
