"""The objects in a JSON file, however they are laid out."""

import json
import re
from collections.abc import Iterator
from typing import Any

from interleave.readers.text import Text

_BETWEEN = re.compile(r"(?:[\s,\[\]]+|(?:#|//|```).*)*+")
_COMMENT = re.compile(r"(?:#|//|```).*")
_decode = json.JSONDecoder().raw_decode


def is_json(text: Text) -> bool:
    return bool(re.match(r'\{\s*("|$)|\[\s*(\{|\]|$)', text.start()))


def is_json_lines(text: Text) -> bool:
    return text.start().startswith("{") and text.start().endswith("}")


def json_records(text: Text) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with the line on which it starts. Arrays, search responses and search hits give what they hold."""
    content, line, counted, end, depth = text.content.decode(), text.first_line, 0, 0, 0
    while between := _BETWEEN.match(content, end):
        if between[0] != "\n":
            brackets = _COMMENT.sub("", between[0])
            depth += brackets.count("[") - brackets.count("]")
        if (start := between.end()) == len(content):
            break
        line, counted = line + content.count("\n", counted, start), start
        try:
            record, end = _decode(content, start)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise text.error(text.first_line + error.lineno - 1, f"cannot read the JSON: {cause}") from None
        except (ValueError, RecursionError):
            raise text.error(line, "cannot read the JSON: it is nested too deeply, or a number is too long") from None
        if not isinstance(record, dict):
            raise text.error(line, f"cannot read the JSON: expected an object, not {record!r:.60}")
        hits = record["hits"].get("hits") if isinstance(record.get("hits"), dict) else None
        for hit in hits if isinstance(hits, list) and all(isinstance(each, dict) for each in hits) else (record,):
            yield line, hit["_source"] if isinstance(hit.get("_source"), dict) else hit
    if depth:
        raise text.error(line, "cannot read the JSON: its square brackets do not match; is the file cut short?")
