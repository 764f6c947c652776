"""One search in an experiment, from the host's request to the page that is shown and logged."""

from interleave.serving.answering import serve
from interleave.serving.search import Search

__all__ = ["Search", "serve"]
