"""Everything that was typed for one run, checked as a whole."""

import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ..batch.inputs import STDIN, Failed, Input, find_inputs
from ..batch.outputs import Outputs
from ..declared import checked
from ..errors import OptionError
from ..options import Options, Settings
from ..subtitles.reading import read_phrases
from ..subtitles.style import Style
from .flags import flag
from .openai_flags import OpenAIFlags
from .settings import Cluster, Library, Messages, TextFiles

_NOT_ONLY_FOR_CUES = {"speaker_labels", "frame_rate"}  # Of `Style`; MicroDVD is read with a frame rate.


@dataclass
class Invocation:
    given: dict[str, Any]
    settings: Settings
    keywords: dict[str, Any]  # The options as they were given, since a transcriber checks them itself.
    options: Options
    style: Style
    outputs: Outputs
    library: Library
    files: TextFiles
    messages: Messages
    cluster: Cluster

    @classmethod
    def parse(cls, names: list[str], given: dict[str, Any]) -> Invocation:
        given = dict(given)
        _checked(OpenAIFlags, given).apply(given)
        if names == [str(STDIN)]:
            given.setdefault("output_dir", "-")
        outputs, files, keywords = _checked(Outputs, given), _checked(TextFiles, given), picked(Options, given)
        for name, path in {"hotwords": files.hotwords_file, "banned_words": files.banned_words_file}.items():
            if listed := [each for each in keywords.get(name, ()) if "." in each and os.path.isfile(each)]:
                raise OptionError(f"{listed[0]} is a file: give it to {flag(name)}-file")
            if path:
                keywords[name] = [*keywords.get(name, ()), *read_phrases(path, files.encoding)]
        if outputs.has_cues:
            keywords.setdefault("word_timestamps", True)
        settings, style, library = _checked(Settings, given), _checked(Style, given), _checked(Library, given)
        messages, cluster = _checked(Messages, given), _checked(Cluster, given)
        return cls(
            given, settings, keywords, Options.parse(**keywords), style, outputs, library, files, messages, cluster
        )

    def __post_init__(self) -> None:
        """Refuse the flags that this run would ignore."""
        has_cues, has_json = self.outputs.has_cues, "json" in self.outputs.formats
        needs = [
            (picked(Style, self.given).keys() - _NOT_ONLY_FOR_CUES, has_cues, "a format with cues, such as -f srt"),
            ({"shot_changes"}, has_cues or has_json, "a format with cues, such as -f srt"),
            ({"n_best", "top_logprobs"}, has_json, "-f json, the one format that holds it"),
            ({"speaker_model"}, self.options.speakers is not None, "--speakers"),
        ]
        for names, is_met, need in needs:
            for name in sorted(names):
                if not is_met and self.given.get(name):
                    raise OptionError(f"{flag(name)} needs {need}")

    @property
    def word_lists(self) -> list[Path]:
        return [Path(path) for path in (self.files.hotwords_file, self.files.banned_words_file) if path]

    def inputs(self, names: list[str], failed: Failed) -> list[Input]:
        file, folder = self.outputs.file, self.outputs.output_dir
        found = find_inputs(names, file.parent if file else Path(folder) if folder else None, failed)
        return [replace(each, folder=file.parent) for each in found] if file else found

    def check_count(self, inputs: list[Input]) -> None:
        if len(inputs) > 1 and (self.outputs.file or (self.outputs.to_stdout and self.outputs.formats != ("txt",))):
            raise OptionError(f"-o {self.outputs.output_dir} takes one input, not {len(inputs)}: give it a folder")


def picked(kind: Any, given: dict[str, Any]) -> dict[str, Any]:
    return {each.name: given[each.name] for each in fields(kind) if each.name in given}


def _checked[T](kind: type[T], given: dict[str, Any]) -> T:
    """Building a validator takes milliseconds, which defaults do not need."""
    values = picked(kind, given)
    return checked(kind, values) if values else kind()
