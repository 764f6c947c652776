"""The service's experiments, kept fresh by a background thread."""

import os
import threading
from time import monotonic

import msgspec

from interleave.client.problems import Problems, log
from interleave.client.waiting import Bell, until
from interleave.experiment.definition import Experiment
from interleave.protocol.messages import EXPERIMENTS, UnreadExperiments
from interleave.protocol.transport import Transport


class ExperimentCache:
    def __init__(self, transport: Transport, interval: float, inherited: "ExperimentCache | None" = None) -> None:
        self.experiments: dict[str, Experiment] = inherited.experiments if inherited else {}
        self.fetched: float | None = inherited.fetched if inherited else None
        self._transport = transport
        self._interval = interval
        self._problems = Problems()
        self._bell = Bell()
        self._pid = os.getpid()
        self._begun = self._ended = 0
        self._stopped = False
        self._reachable = True
        threading.Thread(target=self._run, name="interleave-refresh", daemon=True).start()

    def refresh(self, timeout: float) -> bool:
        """Wait for a fetch that starts after this call. The thread does it, so no slow step outlasts `timeout`."""
        wanted = self._begun + 1
        self._bell.ring()
        return not self._stopped and until(lambda: self._ended >= wanted, timeout) and self._reachable

    def missed(self, name: str) -> None:
        """The experiment may have just been created. A misspelt name must not make every request fetch."""
        if self._problems.is_new(name):
            self._bell.ring()

    def stop(self) -> None:
        self._stopped = True
        self._bell.ring()

    def _run(self) -> None:
        self._bell.wait(self._interval)
        while not self._stopped and self._pid == os.getpid():  # under gevent this is a greenlet, which a fork copies
            self._begun += 1
            try:
                self._fetch()
            except Exception as error:
                self._problems.error("the experiments could not be refreshed", error)
            self._ended = self._begun
            self._bell.wait(self._interval)
        self._transport.close()

    def _fetch(self) -> None:
        answer = self._transport.get(EXPERIMENTS)
        listing = answer.decode(UnreadExperiments)
        if listing is None:
            if self._reachable:
                log.warning("the experiments could not be fetched, and it will be tried again: %s", answer)
            self._reachable = False
            return
        experiments = {}
        for entry in listing.experiments:
            try:
                experiment = msgspec.json.decode(entry, type=Experiment)
                experiments[experiment.name] = experiment
            except msgspec.ValidationError as error:
                self._problems.error("an experiment is left out, as this release cannot read it", error)
        self.experiments, self.fetched, self._reachable = experiments, monotonic(), True
