"""The sizes past which input is refused."""

RANKERS = 10
RANKING_LENGTH = 1_000  # also the deepest position
ID_LENGTH = 256
QUERY_LENGTH = 2_000
CONTEXT_KEYS = 20
BATCH_RECORDS = 10_000
BODY_BYTES = 8 * 2**20  # before and after decompression
UPLOAD_BYTES = 64 * 2**20  # judgments and catalogs, before and after decompression

# What one report lists.
LISTED_SEGMENTS = 10_000
SEGMENT_OFFSET = 100_000
LISTED_IMPRESSIONS = 1_000
