"""Rankers from searches on OpenSearch, Elasticsearch and Solr, through the host's own client."""

from interleave.engines.elastic import elasticsearch, opensearch
from interleave.engines.mixed_answers import EnginePage, mix
from interleave.engines.ranker import Answer, EngineRanker, Hit
from interleave.engines.solr_search import solr

__all__ = ["Answer", "EnginePage", "EngineRanker", "Hit", "elasticsearch", "mix", "opensearch", "solr"]
