"""One list of events, written as each analytics pipeline exports it."""

import csv
import gzip
import json
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq


class Done(NamedTuple):
    """`items` are (id, position, price)."""

    kind: str
    id: str
    unit: str
    time: float
    search: str | None = None
    items: tuple = ()

    @property
    def when(self):
        return datetime.fromtimestamp(self.time, UTC)


def segment(done):
    name = {"click": "Product Clicked", "purchase": "Order Completed"}.get(done.kind, done.kind)
    products = [{"product_id": id, "position": at, "price": price, "quantity": 1} for id, at, price in done.items]
    properties = products[0] if done.kind == "click" else {"products": products, "total": 999, "revenue": 990}
    if len(products) == 1 and done.kind != "click":
        properties["revenue"] = products[0]["price"]
    sender = {"anonymousId": done.unit, "userId": None, "messageId": done.id, "context": {"page": {"path": "/"}}}
    fields = {"type": "track", "event": name, "timestamp": done.when.isoformat().replace("+00:00", "Z")}
    return sender | fields | {"properties": properties | {"searchId": done.search}}


def ga4(done, number=int):
    def parameter(key, text=None, whole=None):
        return {"key": key, "value": {"string_value": text, "int_value": whole, "double_value": None}}

    parameters = [parameter("ga_session_id", whole=number(7)), parameter("page_title", "Lamps")]
    items = [
        {"item_id": id, "item_list_index": str(at or "(not set)"), "price": price, "quantity": number(1)}
        for id, at, price in done.items
    ]
    return {
        "event_date": done.when.strftime("%Y%m%d"),
        "event_timestamp": number(round(done.time * 1e6)),
        "event_name": {"click": "select_item"}.get(done.kind, done.kind),
        "event_params": parameters + ([parameter("search_id", done.search)] if done.search else []),
        "user_id": None,
        "user_pseudo_id": done.unit,
        "ecommerce": {"transaction_id": done.id if done.kind == "purchase" else "(not set)"},
        "items": items,
    }


def _entities(done):
    found = {"com.snowplowanalytics.snowplow/web_page": [{"id": "a page view"}]}
    found["com.acme/search"] = [{"search_id": done.search}] if done.search else []
    found["com.snowplowanalytics.snowplow.ecommerce/product"] = [
        {"id": id, "position": at, "price": price} for id, at, price in done.items
    ]
    return found


def snowplow(done):
    """As its lake and warehouse loaders write it."""
    row = {"event": "unstruct", "event_id": done.id, "domain_userid": done.unit, "derived_tstamp": done.when}
    entities = {f"contexts_{name.replace('.', '_').replace('/', '_')}_1": of for name, of in _entities(done).items()}
    return row | entities | {"event_name": done.kind, "se_action": None}


def snowplow_tsv(done):
    listed = _entities(done).items()
    data = [{"schema": f"iglu:{name}/jsonschema/1-0-0", "data": each} for name, of in listed for each in of]
    contexts = json.dumps({"schema": "iglu:com.snowplowanalytics.snowplow/contexts/jsonschema/1-0-0", "data": data})
    when = done.when.strftime("%Y-%m-%d %H:%M:%S.%f")[:-3]
    fields = {3: "2031-01-01 00:00:00.000", 5: "struct", 6: done.id, 15: done.unit, 30: '"Lamps', 52: contexts}
    fields |= {54: done.kind, 124: when, 126: "event"}
    return "\t".join(fields.get(place, "") for place in range(131))


def ubi(done):
    for id, at, price in done.items or [(None, None, None)]:
        attributes = {"object": {"object_id": id}, "position": {"ordinal": {"index": at}}}
        fields = {"action_name": done.kind, "query_id": done.search, "client_id": done.unit}
        value = {"value": price} if done.kind == "purchase" else {}
        yield fields | {"timestamp": done.when.isoformat(), "event_attributes": attributes | value}


def flat(done):
    for id, at, price in done.items or [(None, None, None)]:
        fields = {"id": done.id, "type": done.kind, "unit": done.unit, "time": done.time, "search_id": done.search}
        yield fields | {"item": id, "position": at, "value": price if done.kind == "purchase" else None}


def jsonl(path, rows):
    path.write_bytes(gzip.compress("".join(json.dumps(row, default=str) + "\n" for row in rows).encode()))


def parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(list(rows)), path)


def table(path, rows):
    rows = [{k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in rows]
    with path.open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


SHAPES = {"flat": flat, "ubi": ubi} | {
    each.__name__: lambda done, each=each: [each(done)] for each in (segment, ga4, snowplow)
}
WRITERS = {
    f"{name} {write.__name__}": lambda path, events, shape=shape, write=write: write(
        path, [row for done in events for row in shape(done)]
    )
    for name, shape in SHAPES.items()
    for write in (jsonl, parquet, table)
}
WRITERS["ga4 with quoted integers"] = lambda path, events: jsonl(path, [ga4(done, str) for done in events])
WRITERS["snowplow enriched"] = lambda path, events: path.write_text("".join(f"{snowplow_tsv(e)}\n" for e in events))
