"""Between Arrow and numpy, and searches in a column of text.

pyarrow's own conversions import pandas where it is installed, which takes as long as reading a million rows.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Column = NDArray[Any]


def to_numpy(column: pa.Array) -> Column:
    """Of numbers, with NaN for null, or of booleans without nulls."""
    if column.type == pa.bool_():
        return np.from_dlpack(column.cast(pa.uint8())).view(bool)
    return np.asarray(column) if column.null_count else np.from_dlpack(column)


def from_numpy(numbers: Column) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, pa.py_buffer(numbers)])


def whole(column: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks`, which would copy even a single one."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def matches(texts: pa.Array, pattern: str) -> Column:
    """Whether the whole of each cell matches. A null does not."""
    return to_numpy(pc.and_kleene(texts.is_valid(), pc.match_substring_regex(texts, f"^(?:{pattern})$")))


def may_hold(texts: pa.Array, characters: str) -> bool:
    """False if no cell holds any of them. It spares most columns a slower search."""
    content = bytes(texts.buffers()[2] or b"")
    return any(each.encode() in content for each in characters)
