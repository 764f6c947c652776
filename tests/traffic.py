"""Small made-up traffic for tests."""

import random

from interleave.enrolment.assignment import assign
from interleave.experiment.definition import create, define
from interleave.records.record_types import FORMAT, Event, default_event_id
from interleave.serving.answering import serve
from interleave.serving.search import Search

START = 1_700_000_000.0


def experiment(**fields):
    return create(define(**{"name": "search", "rankers": ["old", "new"], "salt": "fixed"} | fields))


def impression(exp, unit, rankings, seed="s", time=START, query="q", context=None, **search):
    """A logged page and its items. `rankings` are in the rankers' order, as strings of one-letter ids or lists."""
    named = {name: None if each is None else list(each) for name, each in zip(exp.rankers, rankings)}
    served = serve(exp, assign(exp, unit), Search(unit, query, str(seed), **search), named)
    return served.record(time, context), served.mix.items


def event(page=None, item=None, time=None, id=None, **fields):
    """On an item of the page it has the logged position, unless one is given, which may be None."""
    if page and item in page.shown:
        fields.setdefault("position", page.offset + page.shown.index(item) + 1)
    id = id or default_event_id(page and page.id, fields.get("unit"), fields.get("value"), time)
    time = page.time + 5 if time is None else time
    return Event(FORMAT, id=id, time=time, impression=page and page.id, item=item, **fields)


def traffic(exp, searches, attraction=None, units=None, rankings=None, seed=0, spacing=60.0, **search):
    """Position-based clicks with their positions. Without `attraction` they are blind."""
    rng = random.Random(seed)
    records = []
    for n in range(searches):
        unit = f"u{n if units is None else rng.randrange(units)}"
        lists = rankings(rng) if rankings else ["abcdef", "fedcba"]
        context = {"device": rng.choice(["phone", "desktop"])}
        page, items = impression(exp, unit, lists, f"{seed}-{n}", START + n * spacing, f"q{n % 7}", context, **search)
        records.append(page)
        for position, item in enumerate(items, page.offset + 1):
            if rng.random() < (0.6 if attraction is None else attraction.get(item, 0.1)) / position:
                records.append(event(page, item, position=position))
    return records
