"""A command's flags from the service's settings."""

from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any, get_origin

import typer

from interleave_service.cli.options import Command, with_options
from interleave_service.settings import Settings, flag_of, variable_of


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command the flags of these settings, or of all. It gets them as `settings`."""
    names = names or tuple(name for name, field in Settings.model_fields.items() if field.description)

    def read(**flags: Any) -> Settings:
        return Settings.read(**{name: value for name, value in flags.items() if value is not None})

    return with_options(read, "settings", map(_flag, names))


def _flag(name: str) -> Parameter:
    """It takes text and has no default, since `Settings` checks the value and reads the variable."""
    field = Settings.model_fields[name]
    type_: Any = bool if field.annotation is bool else list[str] if get_origin(field.annotation) is tuple else str
    default = f"; default: {field.default}" if field.default else ""
    help = f"{field.description}  [env var: {variable_of(name)}{default}]"
    option = typer.Option(flag_of(name), metavar=field.title, help=help, show_default=False)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[type_ | None, option])
