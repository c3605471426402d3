"""Options are dataclass fields that carry their help text and limits; the CLI, the page and the docs read them."""

from dataclasses import field, fields
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

from .errors import OptionError

T = TypeVar("T")


def option(default: Any, description: str, **limits: Any) -> Any:
    """Declare a field. `limits` are pydantic's constraints, such as `ge`, `le` and `max_length`."""
    return field(default=default, metadata={"description": description, **limits})


def checked(kind: type[T], given: dict[str, Any]) -> T:
    """Build the dataclass `kind` from a user's values, or raise an `OptionError` that names the bad one."""
    from pydantic import ValidationError  # Imported late to keep `--help` quick.

    names = [declared.name for declared in fields(kind)]  # type: ignore[arg-type]
    for name in given.keys() - names:
        hints = "".join(f"; did you mean {close!r}?" for close in get_close_matches(name, names, n=1))
        raise OptionError(f"unknown option {name!r}{hints}")
    try:
        return _validator(kind).validate_python(given)  # type: ignore[no-any-return, arg-type]
    except ValidationError as error:
        problem = error.errors()[0]
        if isinstance(cause := problem.get("ctx", {}).get("error"), OptionError):
            raise cause from None
        reason = problem["msg"][0].lower() + problem["msg"][1:]
        raise OptionError(f"bad value {problem['input']!r:.60} for {problem['loc'][0]}: {reason}") from None


@cache
def _validator(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
