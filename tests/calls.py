"""Calling a service as its users do."""

import itertools

import httpx
import msgspec

from interleave.experiment.definition import Experiment
from interleave.records.record_types import as_sent

RANKINGS = {"old": list("abcdef"), "new": list("fedcba")}
_numbers = itertools.count()


def connect(service, key=None):
    headers = {"authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=service.url, headers=headers, timeout=120, trust_env=False)


class Trial:
    """A new experiment on a service."""

    def __init__(self, http, **fields):
        self.http = http
        self.fields = {"name": f"trial{next(_numbers)}", "rankers": ["old", "new"], "salt": "fixed"} | fields
        self.name = self.fields["name"]
        self.path = f"/v1/experiments/{self.name}"
        response = http.post("/v1/experiments", json=self.fields)
        assert response.is_success, response.text
        self.experiment = msgspec.json.decode(response.content, type=Experiment)

    def post(self, route, **body):
        return self.http.post(f"{self.path}/{route}", json=body)

    def mix(self, unit="u", rankings=RANKINGS, **body):
        return self.post("mix", unit=unit, rankings=rankings, **body).raise_for_status().json()

    def events(self, *events):
        return self.post("events", events=events).raise_for_status().json()

    def send(self, records):
        for route, rows in reversed(as_sent(records).items()):  # the events arrive before their impressions
            assert self.post(route, **{route: rows}).json() == {"accepted": len(rows), "rejected": []}

    def report(self, **query):
        return self.http.get(f"{self.path}/report", params=query).raise_for_status().json()

    def patch(self, **changes):
        return self.http.patch(self.path, json=changes)
