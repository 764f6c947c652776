"""Solr."""

from collections.abc import Mapping
from typing import Any

from interleave.base.errors import InputError
from interleave.engines.ranker import Answer, EngineRanker, Hit, after, id_in


def solr(client: Any, params: Mapping[str, Any], *, id_field: str = "id") -> EngineRanker:
    """A ranker from the parameters of a Solr search. Nothing is sent until it is needed.

    Args:
        client: A `pysolr.Solr`, or any object whose `search(**params)` gives Solr's JSON answer, async or not.
        params: Such as `q`, `fq` and `rq`. `start` and `rows` are replaced.
        id_field: The field that holds the item's id.
    """

    def ask(depth: int) -> Any:
        sent = {**params, "start": 0, "rows": depth, "omitHeader": "false"}  # only the header says "partial"
        if not {"json", "json.offset", "json.limit"}.isdisjoint(params):  # a JSON request overrides start and rows
            sent |= {"json.offset": 0, "json.limit": depth}
        result = client.search(**sent)
        return after(result, lambda answer: _read(getattr(answer, "raw_response", answer), id_field))

    return EngineRanker(ask)


def _read(raw: Mapping[str, Any], id_field: str) -> Answer:
    if raw["responseHeader"].get("partialResults"):
        partial, found = "Solr says partialResults", raw.get("response", {"docs": []})
    elif "response" in raw:
        partial, found = "", raw["response"]
    else:
        raise InputError("Solr's answer has no list of documents; a grouped search needs group.main=true")
    hits = [Hit(id_in(document, id_field), document, document) for document in found["docs"]]
    facets = {**raw.get("facet_counts", {}), **raw.get("facets", {})}
    return Answer(hits, found.get("numFound"), not partial and found.get("numFoundExact", True), facets, raw, partial)
