"""What the address of an experiment's page asks for."""

from msgspec.structs import replace
from pydantic import Field
from starlette.requests import Request

from interleave.analysis import Question
from interleave.base.limits import LISTED_IMPRESSIONS, LISTED_SEGMENTS
from interleave.render.links import IMPRESSION_ROWS, ROWS, Links
from interleave.results.side import View
from interleave_service.dashboard.responses import root_of
from interleave_service.web.access import is_admin
from interleave_service.web.query_strings import QueryLabel, ReportQuery
from interleave_service.web.statuses import Forbidden


class PageQuery(ReportQuery, extra="ignore"):
    """Links pick up tracking parameters on their way through mail and chat.

    `older` lists the impressions, and passes over that many of the newest. `side` is the ranker whose
    shares are shown.
    """

    older: int | None = Field(None, ge=0, lt=LISTED_IMPRESSIONS)
    side: QueryLabel | None = None

    def view(self) -> View:
        return View(self.side or (self.pair[-1] if self.pair else None), self.search)

    def links(self, request: Request, name: str) -> Links:
        asked = self.model_dump(include=set(PageQuery.model_fields), exclude_defaults=True)
        return Links(root_of(request), f"/experiments/{name}", asked, is_admin(request))

    def for_page(self, request: Request) -> Question:
        """All that the page shows, in one question. A filtered one costs a report anyway, and lists its impressions."""
        question = self.question(request)
        if self.older is not None and not is_admin(request):
            raise Forbidden("listing impressions needs the rights of an admin key")
        if self.older is not None or (question.filters and is_admin(request) and not question.newest):
            question = replace(question, newest=min(LISTED_IMPRESSIONS, (self.older or 0) + IMPRESSION_ROWS))
        return replace(question, limit=question.limit or ROWS) if question.by else question

    def for_table(self, request: Request, table: str) -> Question:
        """With as many of the table's rows as one report gives."""
        changes: dict[str, int] = {"newest": LISTED_IMPRESSIONS if table == "newest" else 0}
        if self.by:
            changes |= {"offset": self.offset - self.offset % LISTED_SEGMENTS, "limit": LISTED_SEGMENTS}
        return self.model_copy(update=changes).question(request)


class ImpressionQuery(PageQuery):
    """With the address of the page that it was opened from."""

    id: str = ""
