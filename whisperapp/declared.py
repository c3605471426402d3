"""Options are dataclass fields that carry their help text and limits; the CLI, the page and the docs read them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import Field, field, fields
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from .errors import OptionError
from .hints import hint


def option(
    default: Any, description: str, *, label: str = "", group: str = "", python_only: bool = False, **limits: Any
) -> Any:
    """Declare a field. `group` is the heading for it and the fields after it; `limits` are pydantic's, such as `ge`."""
    shown = {"description": description, "label": label, "group": group, "python_only": python_only}
    return field(default=default, metadata=shown | limits)


def groups(kind: type) -> dict[str, list[Field[Any]]]:
    """The options that can be given as text, under their headings, in the order of their declaration."""
    grouped: dict[str, list[Field[Any]]] = {}
    heading = kind.__name__
    for declared in fields(kind):
        heading = declared.metadata["group"] or heading
        if not declared.metadata["python_only"]:
            grouped.setdefault(heading, []).append(declared)
    return grouped


def label(declared: Field[Any]) -> str:
    """The option's name in plain words."""
    return str(declared.metadata["label"] or declared.name.replace("_", " ").capitalize())


def alternatives(declared: Field[Any]) -> tuple[Any, ...]:
    """The types that the option may have: the members of its union, or its one type."""
    return get_args(declared.type) if get_origin(declared.type) in (Union, UnionType) else (declared.type,)


def choices(declared: Field[Any]) -> tuple[str, ...]:
    """The words to choose from, if the option takes no other value but perhaps None."""
    first, *others = alternatives(declared)
    return get_args(first) if get_origin(first) is Literal and set(others) <= {type(None)} else ()


def is_list(declared: Field[Any]) -> bool:
    return get_origin(alternatives(declared)[0]) is tuple


def is_optional(declared: Field[Any]) -> bool:
    return type(None) in alternatives(declared)


def checked[T](kind: type[T], given: dict[str, Any]) -> T:
    """Build the dataclass `kind` from a user's values, or raise an `OptionError` that names the bad one."""
    refuse_unknown(kind, given)
    with _as_option_error():
        return _validator(kind).validate_python(given)  # type: ignore[no-any-return, arg-type]


def converted(declared: Field[Any], value: Any) -> Any:
    """The value in the option's own type, with text read as numbers or truth values. Limits are left to `checked`."""
    with _as_option_error(declared.name):
        return _validator(declared.type).validate_python(value)  # type: ignore[arg-type]


def refuse_unknown(kind: type, names: Collection[str]) -> None:
    """A declaration's `belongs_elsewhere`, if it has one, explains a name of ours that was given in the wrong place."""
    known = [declared.name for declared in fields(kind)]
    for name in names:
        if name not in known:
            misplaced = getattr(kind, "belongs_elsewhere", lambda _: None)(name)
            advice = hint(name, known)
            raise OptionError(misplaced or f"unknown option {name!r:.60}" + (f"; {advice}" if advice else ""))


@contextmanager
def _as_option_error(name: str | None = None) -> Iterator[None]:
    from pydantic import ValidationError  # Imported late to keep `--help` quick.

    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        if isinstance(cause := problem.get("ctx", {}).get("error"), OptionError):
            raise cause from None
        reason = problem["msg"][0].lower() + problem["msg"][1:]
        raise OptionError(f"bad value {problem['input']!r:.60} for {name or problem['loc'][0]}: {reason}") from None


@cache
def _validator(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
