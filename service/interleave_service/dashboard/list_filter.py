"""Narrowing and ordering the list of experiments by its address. Upper and lower case are the same."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_args

from interleave.experiment.definition import Experiment, State

ORDERS: dict[str, Callable[[Experiment], Any]] = {
    "running first": lambda each: (get_args(State).index(each.state), -each.created),
    "newest": lambda each: -each.created,
    "oldest": lambda each: each.created,
    "name": lambda each: each.name.casefold(),
    "owner": lambda each: (not each.owner, _folded(each.owner), each.name.casefold()),
}


class ListFilter:
    """`shown` are the experiments that pass, in order. `choices` are each filter's values, and the `chosen` one."""

    def __init__(self, experiments: Iterable[Experiment], query: Mapping[str, str]) -> None:
        listed = list(experiments)
        self.total, self.orders = len(listed), list(ORDERS)
        self.chosen = {name: query[name] for name in ("search", "owner", "tag", "state", "sort") if query.get(name)}
        order = ORDERS.get(self.chosen.get("sort", ""), ORDERS["running first"])
        self.shown = sorted(filter(self._passes, listed), key=order)
        self.choices: dict[str, list[str]] = {}
        for name in ("owner", "tag", "state"):
            known = get_args(State) if name == "state" else sorted(v for each in listed for v in _labels(each)[name])
            spellings = {_folded(value): value for value in (*known[::-1], self.chosen.get(name, "")) if value}
            self.choices[name] = [spellings[folded] for folded in sorted(spellings)]

    def _passes(self, experiment: Experiment) -> bool:
        labels = _labels(experiment)
        text = _folded(
            " ".join([experiment.name, experiment.description, experiment.owner, *experiment.tags, *experiment.rankers])
        )
        return all(word in text for word in _folded(self.chosen.get("search", "")).split()) and all(
            _folded(value) in map(_folded, labels[name]) for name, value in self.chosen.items() if name in labels
        )


def _labels(experiment: Experiment) -> dict[str, list[str]]:
    return {"owner": [experiment.owner], "tag": experiment.tags, "state": [experiment.state]}


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
