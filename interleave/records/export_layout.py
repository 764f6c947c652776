"""What an export holds: a file for each kind of record, tables made from them, the uploads and the definition."""

from typing import Literal

Format = Literal["parquet", "csv", "jsonl"]
What = Literal[
    "all", "units", "slots", "attributed_events", "impressions", "events", "site_events", "aliases", "drops", "previews"
]

PLAIN_TABLES = ("slots", "attributed_events")
EXPERIMENT_FILE = "experiment.json"
