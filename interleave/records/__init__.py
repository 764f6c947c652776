"""The records of the log: their types, their batches and columns, and the files of an export."""

from interleave.records.record_types import FORMAT, Event, Impression

__all__ = ["FORMAT", "Event", "Impression"]
