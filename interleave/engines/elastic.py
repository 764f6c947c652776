"""OpenSearch and Elasticsearch, which share their search API."""

from collections.abc import Mapping
from typing import Any

from interleave.engines.ranker import Answer, EngineRanker, Hit, after, id_in

_PAGING = ("from", "from_", "size")
_NEEDED = "timed_out,_shards,_clusters,hits.total,hits.hits._id"


def opensearch(client: Any, body: Mapping[str, Any], *, id_field: str | None = None, **options: Any) -> EngineRanker:
    """A ranker from a search body for OpenSearch or Elasticsearch. Nothing is sent until it is needed.

    Args:
        client: A client of `opensearch-py` or `elasticsearch`, async or not.
        body: The search. Its `from` and `size` are replaced.
        id_field: The field of `_source` that holds the item's id; by default the id is `_id`.
        **options: For the client's `search`, such as `index` and `preference`.
    """

    def ask(depth: int) -> Any:
        sent = {name: value for name, value in options.items() if name not in _PAGING}
        if paths := sent.get("filter_path"):  # it must not hide that the answer is partial
            sent["filter_path"] = ",".join([_NEEDED, *([paths] if isinstance(paths, str) else paths)])
        search = {name: value for name, value in body.items() if name not in _PAGING} | {"size": depth}
        return after(client.search(body=search, **sent), lambda raw: _read(dict(raw), id_field))

    return EngineRanker(ask)


elasticsearch = opensearch


def _read(raw: dict[str, Any], id_field: str | None) -> Answer:
    found = raw.get("hits", {})
    hits = [
        Hit(id_in(hit.get("_source", {}), id_field) if id_field else id_in(hit, "_id"), hit.get("_source", {}), hit)
        for hit in found.get("hits", [])
    ]
    total = found.get("total", -1)
    if isinstance(total, int):  # with rest_total_hits_as_int, where -1 is for not counted
        total = {"value": total, "relation": "eq"} if total >= 0 else {}
    return Answer(hits, total.get("value"), total.get("relation") == "eq", raw.get("aggregations", {}), raw, _gap(raw))


def _gap(raw: dict[str, Any]) -> str:
    if raw["timed_out"]:
        return "the search timed out"
    shards, clusters = raw["_shards"], raw.get("_clusters", {})
    # A shard that no node holds may count as neither successful nor failed.
    if missing := max(shards["failed"], shards["total"] - shards["successful"]):
        return f"{missing} of {shards['total']} shards did not answer"
    if missing := clusters.get("total", 0) - clusters.get("successful", 0):
        return f"{missing} of {clusters['total']} clusters did not answer in full"
    return ""
