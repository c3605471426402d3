"""The commands. Each checks all that it can before it loads a model, and returns whether everything worked."""

import os
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..batch.inputs import Input
from ..batch.local import LazyModel, align_here, transcribe_here
from ..batch.run import BatchRun, Transcribe
from ..batch.sidecars import with_scripts
from ..batch.wanted import Wanted
from ..errors import OptionError
from ..options import Options
from ..subtitles.style import RESHAPING
from ..web.settings import ServerSettings
from .flags import flag
from .invocation import Invocation, picked
from .report import Report


def transcribe(names: list[str], given: dict[str, Any]) -> bool:
    invocation = Invocation.parse(names, given)
    if not names:
        raise OptionError("name a file or folder to transcribe; see --help")
    report = Report(invocation.messages, invocation.outputs)
    with closing(LazyModel(invocation.settings, invocation.options.task)) as model:
        if invocation.library.watch:
            _watch(invocation, names, model, report)
        work: Transcribe = partial(transcribe_here, model, invocation.keywords)
        if address := invocation.cluster.ray:
            from ..batch.cluster import require_ray, transcribe_on_ray

            require_ray()
            work = partial(transcribe_on_ray, address, invocation.cluster.workers, model.settings, invocation.keywords)
        with report:
            inputs = invocation.inputs(names, report.failed)
            invocation.check_count(inputs)
            if subtitles := invocation.library.subtitles:
                inputs = _with_script(inputs, subtitles, "--subtitles takes one recording")
            if inputs and (subtitles or all(each.is_text for each in inputs)):
                _refuse_transcribing_options(invocation, inputs)
            BatchRun(_wanted(invocation), report, work).carry_out(inputs)
    return not report.failures


def align(names: list[str], given: dict[str, Any]) -> bool:
    are_folders = bool(names) and all(map(os.path.isdir, names))
    if len(names) > 2 or (len(names) < 2 and not are_folders):
        raise OptionError("align takes a recording and a script or subtitle file, or a folder; see align --help")
    invocation = Invocation.parse(names[:1], given)
    wanted, keywords = replace(_wanted(invocation), aligns=True), invocation.keywords
    # Cues that only move need no word times, and then often no model.
    needs_words = not wanted.keeps_cues or wanted.style.highlight_words or "json" in wanted.outputs.formats
    for_cues = keywords | {"word_timestamps": given.get("word_timestamps", needs_words)}
    model = LazyModel(invocation.settings, invocation.options.task)
    with Report(invocation.messages, invocation.outputs) as report, closing(model):
        inputs = invocation.inputs(names[:1], report.failed)
        if are_folders:
            inputs = with_scripts(inputs, Path(names[0]), Path(names[-1]), report.failed)
        else:
            inputs = _with_script(inputs, names[1], "align takes one recording first, or only folders")
        invocation.check_count(inputs)
        BatchRun(wanted, report, partial(align_here, model, keywords, for_cues)).carry_out(inputs)
    return not report.failures


def serve(names: list[str], given: dict[str, Any]) -> bool:
    if names:
        raise OptionError(f"serve takes only options, not {names[0]!r}")
    settings = ServerSettings.parse(**given)
    from ..web import server

    server.serve(settings)
    return True


def _wanted(invocation: Invocation) -> Wanted:
    return Wanted(
        invocation.options,
        invocation.outputs,
        invocation.style,
        invocation.files.encoding,
        invocation.word_lists,
        invocation.library.skip_subtitled,
        keeps_cues=invocation.given.get("keep_segments", invocation.given.keys().isdisjoint(RESHAPING)),
    )


def _watch(invocation: Invocation, names: list[str], model: LazyModel, report: Report) -> None:
    """Returns only by an exception, such as that of Ctrl-C."""
    from ..batch.watch import watch

    outputs = invocation.outputs
    for name in names:
        if not os.path.isdir(name):
            raise OptionError(f"--watch takes folders, which {name} is not")
    for name in ("overwrite", "redo", "accept_outdated", "dry_run", "ray"):
        if invocation.given.get(name):
            raise OptionError(f"{flag(name)} is for a single run, so it does not go with --watch")
    if outputs.to_stdout or outputs.file:
        raise OptionError("--watch writes many files: give -o a folder")
    model.get()  # A wrong model is reported now, not when the first recording comes.
    run = BatchRun(_wanted(invocation), report, partial(transcribe_here, model, invocation.keywords))

    def carry_out(inputs: list[Input]) -> set[Input]:
        with report:
            return run.carry_out(inputs)

    report.start_watching(names)
    watch(names, Path(outputs.output_dir) if outputs.output_dir else None, carry_out, report.failed)


def _with_script(inputs: list[Input], script: str, rule: str) -> list[Input]:
    if len(inputs) > 1 or any(each.is_text for each in inputs):
        raise OptionError(rule)
    return [replace(each, script=Path(script)) for each in inputs]


def _refuse_transcribing_options(invocation: Invocation, inputs: list[Input]) -> None:
    """With no recording to transcribe, most options would have no effect."""
    usable = {"word_timestamps", "speaker_names"}
    if invocation.library.subtitles:
        usable |= {"shot_changes"}
    if len(invocation.options.language) == 1 and not all(each.path.suffix.lower() == ".json" for each in inputs):
        usable |= {"language"}  # A subtitle file does not say which it is in.
    for name in picked(Options, invocation.given).keys() - usable:
        raise OptionError(f"{name} needs a recording to transcribe: a subtitle file or transcript is only converted")
    if invocation.word_lists:
        raise OptionError("a word list needs a recording to transcribe")
