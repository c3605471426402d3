"""docs/options.md holds the declarations' own words. Run this file as a module to write its table anew."""

from dataclasses import fields
from pathlib import Path

from whisperapp.declared import choices
from whisperapp.options import Options, Settings

PAGE = Path(__file__).parents[1] / "docs" / "options.md"
HEADING = "| Name | Default | Meaning | Limits |"
LIMITS = {
    "ge": "≥ {}",
    "gt": "> {}",
    "le": "≤ {}",
    "lt": "< {}",
    "min_length": "length ≥ {}",
    "max_length": "length ≤ {}",
}


def row(declared):
    limits = [style.format(f"{declared.metadata[key]:,}") for key, style in LIMITS.items() if key in declared.metadata]
    cells = [
        f"`{declared.name}`",
        f"`{declared.default!r}`",
        declared.metadata["description"],
        ", ".join(limits + [f"`{value}`" for value in choices(declared)]),
    ]
    return f"| {' | '.join(cells)} |"


def table():
    return "\n".join([HEADING, "|---|---|---|---|", *map(row, fields(Settings) + fields(Options))])


def table_on_page():
    return next(block for block in PAGE.read_text("utf-8").split("\n\n") if block.startswith(HEADING))


def test_the_table_of_options_equals_their_declarations():
    assert table_on_page() == table(), "run: python -m tests.test_options_page"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").replace(table_on_page(), table()), "utf-8")
