"""The commands. Each checks all that it can before it loads a model, and returns whether everything worked."""

import os
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ..batch.local import align_here, transcribe_here
from ..batch.outputs import Outputs
from ..batch.plan import Planner
from ..batch.run import Run, Transcribe
from ..batch.sources import STDIN, Source, find_sources
from ..declared import checked
from ..errors import OptionError
from ..options import Options, Settings
from ..subtitles.cues import shape
from ..subtitles.formats import SUBTITLE_FORMATS, render
from ..subtitles.reading import Script, read_phrases
from ..subtitles.style import Style
from ..transcript import Transcript
from ..web.settings import ServerSettings
from .habits import Cluster, Files, Habits, Messages
from .report import Report

T = TypeVar("T")
_RESHAPING = {"max_line_width", "max_line_count", "max_words_per_line", "max_duration"}


@dataclass
class Request:
    """Everything that was typed, checked."""

    settings: Settings
    options: dict[str, Any]  # As they were given, since a transcriber checks them itself.
    parsed: Options
    style: Style
    outputs: Outputs
    files: Files
    messages: Messages

    @classmethod
    def parse(cls, inputs: list[str], given: dict[str, Any]) -> "Request":
        given = dict(given)
        _checked(Habits, given).apply(given, set(given))
        if inputs == [str(STDIN)]:
            given.setdefault("output_dir", "-")
        outputs, files, options = _checked(Outputs, given), _checked(Files, given), _picked(Options, given)
        for name, path in {"hotwords": files.hotwords_file, "banned_words": files.banned_words_file}.items():
            if listed := [each for each in options.get(name, ()) if "." in each and os.path.isfile(each)]:
                raise OptionError(f"{listed[0]} is a file: give it to --{name.replace('_', '-')}-file")
            if path:
                options[name] = [*options.get(name, ()), *read_phrases(path, files.encoding)]
        if outputs.has_cues:
            options.setdefault("word_timestamps", True)
        settings, style, messages = _checked(Settings, given), _checked(Style, given), _checked(Messages, given)
        return cls(settings, options, Options.parse(**options), style, outputs, files, messages)

    def sources(self, inputs: list[str], report: Report) -> list[Source]:
        file, folder = self.outputs.file, self.outputs.output_dir
        sources = find_sources(inputs, file.parent if file else Path(folder) if folder else None, report.failed)
        if len(sources) > 1 and (file or (self.outputs.to_stdout and self.outputs.formats != ("txt",))):
            raise OptionError(f"-o {folder} takes one input, not {len(sources)}: give it a folder")
        return [replace(source, folder=file.parent) for source in sources] if file else sources

    def carry_out(self, run: Run, sources: list[Source], work: Transcribe, script: str | None = None) -> None:
        languages = ("en",) if self.parsed.task == "translate" else self.parsed.language
        also_read = [Path(path) for path in (script, self.files.hotwords_file, self.files.banned_words_file) if path]
        language = languages[0] if len(languages) == 1 else None
        planner = Planner(sources, run.outputs, language, also_read, ".aligned" if script else "")
        run.carry_out(run.plan(planner, sources), work, self.parsed.track)


def transcribe(inputs: list[str], given: dict[str, Any]) -> bool:
    request, cluster = Request.parse(inputs, given), _checked(Cluster, given)
    if not inputs:
        raise OptionError("name a file or folder to transcribe; see --help")
    work: Transcribe = partial(transcribe_here, request.settings, request.options)
    if cluster.ray:
        from ..batch.cluster import require_ray, transcribe_on_ray

        require_ray()
        work = partial(transcribe_on_ray, cluster.ray, cluster.workers, request.settings, request.options)
    with Report(request.messages, request.outputs) as report:
        sources = request.sources(inputs, report)
        if sources and all(source.is_transcript for source in sources):
            for name in _picked(Options, given).keys() - {"word_timestamps"}:
                raise OptionError(f"{name} needs a recording: a saved transcript is only reshaped")
        request.carry_out(Run(request.outputs, request.style, report), sources, work)
    return not report.failures


def align(inputs: list[str], given: dict[str, Any]) -> bool:
    if len(inputs) != 2:
        raise OptionError("align takes a recording and then a script or subtitle file; see whisperapp align --help")
    request = Request.parse(inputs[:1], given)
    script = Script.read(inputs[1], request.files.encoding)
    work = partial(align_here, request.settings, request.options, script.content())
    with Report(request.messages, request.outputs) as report:
        sources = request.sources(inputs[:1], report)
        if len(sources) > 1 or any(source.is_transcript for source in sources):
            raise OptionError(f"align takes one recording first, which {inputs[0]} is not")
        run = Run(request.outputs, request.style, report)
        if script.format in SUBTITLE_FORMATS:
            run.outputs = replace(run.outputs, output_format=run.outputs.output_format or (script.format,))
            if "keep_segments" not in given and not given.keys() & _RESHAPING:
                run.style = replace(run.style, keep_segments=True)
            run.render = partial(_retimed, script)
        request.carry_out(run, sources, work, inputs[1])
    return not report.failures


def serve(inputs: list[str], given: dict[str, Any]) -> bool:
    if inputs:
        raise OptionError(f"serve takes only options, not {inputs[0]!r}")
    settings = ServerSettings.parse(**given)
    from ..web import server

    server.serve(settings)
    return True


def _retimed(script: Script, transcript: Transcript, format: str, style: Style) -> str:
    """A subtitle file that is only re-timed keeps its italics, styles and positions."""
    if format == script.format and style.keep_segments and not style.highlight_words:
        return script.retimed(shape(transcript, style))
    return render(transcript, format, style)


def _picked(kind: Any, given: dict[str, Any]) -> dict[str, Any]:
    return {each.name: given[each.name] for each in fields(kind) if each.name in given}


def _checked(kind: type[T], given: dict[str, Any]) -> T:
    """Building a validator takes milliseconds, which defaults do not need."""
    picked = _picked(kind, given)
    return checked(kind, picked) if picked else kind()
