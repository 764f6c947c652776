"""What can be read only once gives the same as a list."""

import pytest

import interleave
from interleave.crediting.audit import expectations
from interleave.enrolment.assignment import assign
from interleave.serving.answering import serve, unmixed
from interleave.serving.search import Search
from tests.traffic import experiment


class Stream:
    """Can be read once, and is no iterator."""

    def __init__(self, items):
        self.items = iter(items)

    def __iter__(self):
        return self.items


pytestmark = pytest.mark.parametrize("once", [iter, Stream])


def rankings(given):
    return {"old": given([1, 2, 3, 4, 5]), "new": given([5, 3, 1, 2, 4])}


@pytest.mark.parametrize("method", ["team_draft", "balanced", "probabilistic"])
def test_outcomes(once, method):
    found, expected = (
        interleave.outcomes(rankings(given), method, 3, exclude=given([3]), pinned={2: 4}) for given in (once, list)
    )
    assert found == expected
    assert len(found) > 1


def test_expectations(once):
    assert expectations(rankings(once), "balanced", "team") == expectations(rankings(list), "balanced", "team")


def test_credit(once):
    page = interleave.mix(rankings(once), seed="s")
    assert interleave.credit(page, once([5, 3])) == interleave.credit(page, [5, 3]) != 0


def test_a_search_excludes_from_every_page_made_of_it(once):
    exp, search = experiment(), Search("u", "q", "s", exclude=once([3]))
    assert sorted(serve(exp, assign(exp, "u"), search, rankings(once)).mix.items) == [1, 2, 4, 5]
    assert unmixed(once([1, 3, 5]), search) == [1, 5]
