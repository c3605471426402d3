"""What happens when the page is used. An event's request comes from static/events.js, and its reply goes there."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import gradio as gr

from ...options import Options
from ...subtitles.style import Style
from ..refusals import Refusal
from . import documents, downloads, recent, runs
from .calls import User, failure, success
from .controls import FOR_ONE_RUN, default_of
from .editor import script
from .layout import AT_HAND, Layout
from .progress import follow

# Uploads are checked by `Cache.upload`, and choices by whatever uses them.
_PRIVATE: dict[str, Any] = {"api_visibility": "private", "preprocess": False, "concurrency_limit": None}
_IN_BROWSER: dict[str, Any] = {"api_visibility": "private", "queue": False, "show_progress": "hidden"}
_BAR_ONLY = "minimal"  # Without the spinner, which is hidden here but would still be animated.


class Events:
    def __init__(self, page: Layout, user_of: Callable[[gr.Request], User]) -> None:
        self._page, self._user_of = page, user_of
        self._defaults = {each.name: default_of(each) for each in (*fields(Options), *fields(Style))}
        self._defaults["model"] = "auto"

    def connect(self) -> None:
        page = self._page
        for_one_run = [page.options[name] for name in FOR_ONE_RUN]
        sources, holders = [page.files, page.recording], [page.download]
        self._exchange(page.transcribe.click, "Transcribing", self.start_runs, sources, [*sources, *for_one_run])
        self._exchange(page.editor.again, "TranscribingAgain", self.transcribe_again, [], for_one_run)
        self._exchange(
            page.open.upload, "Opening", self.open_files, [page.open, page.encoding], [page.open, page.encoding]
        )
        self._exchange(page.retime.click, "Retiming", self.retime, [], [], page.retiming)
        self._exchange(page.zip.click, "Zipping", self.download_zip, [page.zip_formats], holders)
        for format, button in page.formats.items():
            self._exchange(button.click, "Downloading", self.download, [], holders, argument=format)
        page.download.change(None, js="() => document.querySelector('#download').click()", **_IN_BROWSER)
        page.editor.follow(self.follow, None, page.progress, show_progress=_BAR_ONLY, **_PRIVATE)
        summaries = gr.Textbox(visible=False)
        page.recent_tab.select(None, js=script("showRecent()"), **_IN_BROWSER)
        page.editor.refresh(
            self.list_work,
            [summaries, page.batches],
            [page.table, page.batches],
            js=script("summaries().then(work => [work, values[1]])"),
            trigger_mode="always_last",
            show_progress="hidden",
            **_PRIVATE,
        )
        page.open_live.click(None, js=script("openLive()"), **_IN_BROWSER)
        self._connect_settings()

    def _exchange(
        self,
        event: Any,
        name: str,
        function: Callable[..., Any],
        inputs: list[Any],
        outputs: list[Any],
        progress_on: Any = None,
        argument: str = "",
    ) -> None:
        """`function` takes the request from events.js's `before<name>`, and gives a reply for its `after<name>`."""
        request, answer = gr.Textbox(visible=False), gr.Textbox(visible=False)
        before = script(f"before{name}({argument!r}).then(request => [request, ...values.slice(1, {len(inputs) + 1})])")
        shown = {"show_progress": _BAR_ONLY if progress_on else "hidden", "show_progress_on": progress_on}
        done = event(function, [request, *inputs], [answer, *outputs], js=before, **shown, **_PRIVATE)
        done.success(None, answer, js=script(f"after{name}(values[0])"), **_IN_BROWSER)

    def _connect_settings(self) -> None:
        """The style and the options at hand are remembered. A hidden option is not, as it would be forgotten."""
        page = self._page
        controls = page.options | page.style
        remembered = [*page.style, *AT_HAND]
        # Gradio wants a secret; nothing here is one, and a random one would forget all at each restart.
        stored = gr.BrowserState({}, storage_key="whisperapp-settings", secret="whisperapp")
        names = json.dumps({"options": list(page.options), "style": list(page.style), "remembered": remembered})
        inputs, changes = list(controls.values()), [each.change for each in controls.values()]
        defaults = json.dumps({name: self._defaults[name] for name in remembered})
        restore = f"stored => Object.entries({defaults}).map(([name, value]) => stored?.[name] ?? value)"
        restored = page.editor.ready(None, stored, [controls[name] for name in remembered], js=restore, **_IN_BROWSER)
        tell = script(f"setSettings({names}, values)")
        restored.then(None, inputs, stored, js=tell, **_IN_BROWSER)
        gr.on(changes, None, inputs, stored, js=tell, trigger_mode="multiple", **_IN_BROWSER)
        for button, group in [(page.reset_options, page.options), (page.reset_style, page.style)]:
            values = json.dumps([self._defaults[name] for name in group])
            button.click(None, None, list(group.values()), js=f"() => {values}", **_IN_BROWSER)

    def _answer(
        self, asked: str, request: gr.Request, action: Callable[..., tuple[Any, list[Any]]], outputs: int
    ) -> Any:
        """The reply, and the values of the event's other outputs, which a failure leaves as they are."""
        answer, values = "", [gr.skip() for _ in range(outputs)]
        if asked:  # The browser sends nothing if it has found a problem itself.
            try:
                result, values = action(self._user_of(request), **json.loads(asked))
                answer = success(result)
            except Exception as error:
                answer = failure(error)
        return [answer, *values] if outputs else answer

    def start_runs(self, asked: str, files: Any, recording: Any, request: gr.Request) -> Any:
        def action(user: User, options: dict[str, Any], recording_name: str) -> tuple[Any, list[Any]]:
            uploads = [*(files or []), *([recording | {"orig_name": recording_name}] if recording else [])]
            jobs, problems = runs.start(user, uploads, options)
            result = {"jobs": list(filter(None, jobs)), "recording": recording and jobs[-1], "problems": problems}
            # What was refused stays in its component, to be tried again.
            refused = [file["path"] for file, job in zip(files or [], jobs, strict=False) if not job]
            files_left = [path for path in refused if Path(path).exists()] or None
            recording_left = None if result["recording"] else gr.skip()
            for_one_run = [self._defaults[name] if any(jobs) else gr.skip() for name in FOR_ONE_RUN]
            return result, [files_left, recording_left, *for_one_run]

        return self._answer(asked, request, action, 2 + len(FOR_ONE_RUN))

    def transcribe_again(self, asked: str, request: gr.Request) -> Any:
        def action(user: User, job: str, options: dict[str, Any]) -> tuple[Any, list[Any]]:
            return runs.start_again(user, job, options), [self._defaults[name] for name in FOR_ONE_RUN]

        return self._answer(asked, request, action, len(FOR_ONE_RUN))

    def open_files(self, asked: str, files: Any, encoding: str | None, request: gr.Request) -> Any:
        def action(user: User, style: dict[str, Any]) -> tuple[Any, list[Any]]:
            return documents.open_files(user, files, (encoding or "").strip() or None, style), [None, ""]

        return self._answer(asked, request, action, 2)

    def retime(self, asked: str, request: gr.Request, progress: gr.Progress = gr.Progress()) -> Any:  # noqa: B008
        def action(user: User, **given: Any) -> tuple[Any, list[Any]]:
            return documents.retime(user, **given, progress=progress), []

        return self._answer(asked, request, action, 0)

    def download(self, asked: str, request: gr.Request) -> Any:
        def action(user: User, **given: Any) -> tuple[Any, list[Any]]:
            return None, [str(downloads.download(user, **given))]

        return self._answer(asked, request, action, 1)

    def download_zip(self, asked: str, formats: list[str], request: gr.Request) -> Any:
        def action(user: User, **given: Any) -> tuple[Any, list[Any]]:
            path, left_out = downloads.download_zip(user, **given, formats=formats)
            return left_out, [str(path)]

        return self._answer(asked, request, action, 1)

    async def follow(self, request: gr.Request, progress: gr.Progress = gr.Progress()) -> str:  # noqa: B008
        with suppress(Refusal):
            await follow(self._user_of(request), progress)
        return ""

    def list_work(self, summaries: str, batch: str | None, request: gr.Request) -> Any:
        rows, batches = recent.table(self._user_of(request), **json.loads(summaries))
        values = [value for _, value in batches]
        return rows, gr.Radio(batches, value=batch if batch in values else next(iter(values), None))
