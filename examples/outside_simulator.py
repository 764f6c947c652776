"""Your own click simulator, with interleave's pages, log and report.

    python examples/outside_simulator.py

To drive a running service instead, call `Client.mix` and `Client.click` as serving code does.
"""

import random
import time

from interleave.analysis import analyze
from interleave.enrolment import assign
from interleave.experiment import create, define
from interleave.records import FORMAT, Event
from interleave.serving import Search, serve

PRICES = {"boot": 120, "clog": 40, "mule": 60, "pump": 90, "sandal": 25, "trainer": 75}
RANKINGS = {"by_name": sorted(PRICES), "by_price": sorted(PRICES, key=PRICES.get)}
rng = random.Random(0)


def shopper(items):
    """The simulator: someone with a budget clicks the first item within it, unless they give up before."""
    budget, patience = rng.uniform(20, 80), rng.randint(1, 4)
    return [(position, item) for position, item in enumerate(items[:patience], 1) if PRICES[item] <= budget][:1]


experiment = create(define(name="shop", rankers=list(RANKINGS), simulated=True, salt="example"))
records = []
for number in range(2_000):
    unit, now = f"user-{number}", time.time()
    page = serve(experiment, assign(experiment, unit), Search(unit, "shoes", seed=str(number)), RANKINGS)
    records.append(page.record(now))
    for position, item in shopper(page.mix.items):
        records.append(
            Event(FORMAT, id=str(number), time=now, impression=page.impression, item=item, position=position)
        )

print(analyze(experiment, records))
