"""Query strings, which FastAPI checks."""

from typing import Annotated, Any, get_args

from pydantic import BaseModel, Field
from starlette.requests import Request

from interleave.analysis.question import Question, Sort, conditions
from interleave.base.errors import InputError
from interleave.experiment.definition import Label
from interleave.records.record_types import Text
from interleave_service.web.access import is_admin
from interleave_service.web.statuses import Forbidden


def bounds_of(alias: Any) -> Any:
    """The bounds of one of the library's types, for pydantic."""
    meta = get_args(alias)[1]
    return Field(min_length=meta.min_length, max_length=meta.max_length, ge=meta.ge, le=meta.le)


QueryLabel = Annotated[str, bounds_of(Label)]
QueryText = Annotated[str, bounds_of(Text)]
QueryKeys = Annotated[str, Field(min_length=1, max_length=600)]


class ReportQuery(BaseModel, extra="forbid"):
    where: list[str] = Field([], description="Only impressions with this context, as key:value.")
    since: str | None = Field(None, description="Only impressions from this time on: RFC 3339, a date or seconds.")
    until: str | None = Field(None, description="Only impressions before this time.")
    query: str | None = Field(None, description="Only impressions of this query.")
    unit: QueryText | None = Field(None, description="Only impressions of this unit. It needs an admin key.")
    exclude_unit: list[QueryText] = Field([], description="Leave this unit out.")
    by: list[QueryKeys] = Field([], description="Add segments by a context key, hour, day, week, exposure or query.")
    metric: QueryLabel | None = Field(None, description="The metric that segments and queries count.")
    search: str | None = Field(None, description="Only the segments whose label holds this text.")
    sort: Sort | None = Field(None, description="The order of the segments.")
    offset: int = Field(0, description="The number of segments to pass over.")
    limit: int | None = Field(None, description="The most segments to give.")
    pair: list[QueryLabel] = Field([], description="Given twice: the two rankers that the figures are about.")
    credit: QueryLabel | None = Field(None, description="Add the result under another rule, marked as exploratory.")
    newest: int = Field(0, description="List this many of the newest impressions. It needs an admin key.")
    from_clicks: bool = Field(
        False, description="Add the position curve, and without judgments learn them from clicks."
    )

    def question(self, request: Request) -> Question:
        """What tells of single units is for admins, as an impression is."""
        for name, field in ReportQuery.model_fields.items():
            if field.default != [] and len(set(request.query_params.getlist(name))) > 1:
                raise InputError(f"in the query string: {name} takes one value")
        if (self.unit or self.newest) and not is_admin(request):
            raise Forbidden("unit and newest need the rights of an admin key")
        fields = self.model_dump(include=set(ReportQuery.model_fields))
        fields["exclude_units"] = fields.pop("exclude_unit")
        fields["where"] = conditions(self.where, ":")
        return Question(**fields)
