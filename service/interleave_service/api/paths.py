"""The parameters in the API's paths. Their bounds only describe: whatever names nothing is a 404."""

from typing import Annotated

import msgspec
from fastapi import Path
from starlette.convertors import PathConvertor, register_url_convertor

from interleave.experiment.definition import Name
from interleave.protocol.messages import EXPERIMENTS
from interleave.records.record_types import Text

EXPERIMENT = EXPERIMENTS + "/{name}"

ExperimentName = Annotated[str, Path(json_schema_extra=msgspec.json.schema(Name))]
PathText = Annotated[str, Path(json_schema_extra=msgspec.json.schema(Text))]


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"  # ids may hold slashes and line breaks


register_url_convertor("text", _AnyText())
