"""The page's components and where they stand. They are typed as Any, since Gradio adds their events at run time."""

from dataclasses import Field, dataclass, field
from typing import Any

import gradio as gr

from ...options import Options
from ...subtitles.formats import FORMATS
from ...subtitles.style import Style
from ..service import Service
from .controls import control, declarations
from .editor import STATIC
from .recent import HEADERS

AT_HAND = ("language", "task", "speakers", "hotwords")

_TOP = "<header><h1>whisperapp</h1><p>Transcripts and subtitles, made on this server</p>{}</header>"
_SIGN_OUT = '<form method="post" action="sign-out"><button>Sign out</button></form>'
_STATUS = """
<div class="bar" data-part="notice" hidden>
  <span data-part="message" role="alert"></span><span data-part="offers"></span>
  <button data-part="dismiss">Close</button>
</div>
<div class="bar error" data-part="unreachable" role="alert" hidden><span>
  The server is not answering, or you were signed out. Edits and recordings are still kept in this browser.
</span></div>
<div class="bar" data-part="microphone" hidden>
  <span class="dot"></span><span>The microphone is on</span><span data-part="recorded"></span>
  <button data-part="stop">Stop the microphone</button>
</div>"""
_CAPTIONS = """
<div data-part="text" dir="auto" tabindex="0" role="log" aria-label="Captions"
  ><span data-part="settled"></span><span data-part="tentative"></span></div>
<p data-part="state" role="status"></p>"""


@dataclass
class Layout:
    service: Service
    options: dict[str, Any] = field(default_factory=dict)
    style: dict[str, Any] = field(default_factory=dict)

    def build(self, make_editor: Any, can_sign_out: bool) -> None:
        styles = f"<style>{(STATIC / 'page.css').read_text(encoding='utf-8')}</style>"
        _markup(styles + _TOP.format(_SIGN_OUT if can_sign_out else ""), "top")
        _markup(_STATUS, "status")
        self.progress = _progress_holder("progress")
        with gr.Tabs():
            with gr.Tab("Transcribe", elem_id="transcribe-tab"):
                self._transcribe_tab()
            with gr.Tab("Live", elem_id="live-tab"):
                self._live_tab()
            with gr.Tab("Edit", elem_id="edit-tab"):
                self._edit_tab()
            self.recent_tab: Any = gr.Tab("Recent work", elem_id="recent-tab")
            with self.recent_tab:
                self._recent_tab()
        # Gradio builds a tab only when it is first shown, and the editor's scripts serve every tab.
        self.editor = make_editor()
        with gr.Column(elem_id="options"):
            self._options()
        with gr.Accordion("Subtitle style", open=False, elem_id="style"):
            self.style = _grid([each for group in declarations(Style).values() for each in group])
            self.reset_style = _small_button("Reset the style")
        self.download: Any = gr.DownloadButton(elem_id="download")

    def _transcribe_tab(self) -> None:
        limit = f"{self.service.settings.max_upload_mb:,} MB"
        with gr.Row(equal_height=True):
            label = f"Audio or video files, up to {limit} at a time"
            self.files: Any = gr.File(
                label=label, file_count="multiple", height=190, scale=3, min_width=300, elem_id="recordings"
            )
            self.recording: Any = gr.Audio(
                label="Or record",
                sources=["microphone"],
                type="filepath",
                editable=False,
                waveform_options=gr.WaveformOptions(sample_rate=16_000),
                scale=2,
                min_width=300,
                elem_id="recorder",
            )
        self.transcribe: Any = gr.Button("Transcribe", variant="primary", elem_id="transcribe")

    def _live_tab(self) -> None:
        with gr.Row(elem_classes="tight"):
            gr.Button("Start listening", variant="primary", size="md", elem_id="live-toggle")
            self.open_live: Any = gr.Button("Edit these captions", size="md", elem_id="live-open")
        _markup(_CAPTIONS, "captions")

    def _edit_tab(self) -> None:
        with gr.Row(elem_classes="tight", elem_id="open-row"):
            self.open: Any = gr.UploadButton("Open subtitles and video", file_count="multiple", size="sm")
            self.encoding = gr.Textbox(
                label="Encoding", placeholder="Encoding", container=False, max_lines=1, elem_id="encoding"
            )
            self.retime: Any = gr.Button("Re-time", size="sm", elem_classes="needs-work")
            gr.HTML("Download", elem_id="download-label", elem_classes="needs-work")
            self.formats: dict[str, Any] = {
                format: gr.Button(format.upper(), size="sm", elem_classes="needs-work") for format in FORMATS
            }
        self.retiming = _progress_holder("retiming")

    def _recent_tab(self) -> None:
        self.table: Any = gr.Dataframe(
            headers=HEADERS,
            datatype=["str", "str", "html"],
            column_widths=["37%", "33%", "30%"],
            type="array",
            interactive=False,
            wrap=True,
            buttons=[],
            elem_id="recent",
        )
        days = f"{self.service.settings.keep_days:g}"
        gr.Markdown(
            f"The server keeps a run and its recording for {days} days. "
            "Text that you have opened, and sound that you have recorded, stay in this browser until you delete them."
        )
        with gr.Column(elem_id="zip"):
            with gr.Row():
                self.batches: Any = gr.Radio([], label="Batch", interactive=True, min_width=280, elem_id="batches")
                choices = [(format.upper(), format) for format in FORMATS]
                self.zip_formats: Any = gr.CheckboxGroup(
                    choices, value=["srt"], label="Formats", interactive=True, min_width=280
                )
            self.zip = _small_button("Download the batch as a zip")

    def _options(self) -> None:
        catalogue, groups = self.service.catalogue, declarations(Options)
        declared = {each.name: each for group in groups.values() for each in group}
        self.options = _grid([declared[name] for name in AT_HAND])
        self.options["model"] = gr.Radio(
            [(f"Default ({catalogue.default})", "auto"), *((name, name) for name in catalogue.sources)],
            value="auto",
            label="Model",
            info="Larger is better and slower",
            interactive=True,
        )
        with gr.Accordion("More options", open=False):
            for heading, group in groups.items():
                with gr.Accordion(heading, open=False):
                    self.options |= _grid([each for each in group if each.name not in AT_HAND])
            self.reset_options = _small_button("Reset the options")


def _grid(declared: list[Field[Any]]) -> dict[str, Any]:
    with gr.Row(elem_classes="option-grid"):
        return {each.name: control(each) for each in sorted(declared, key=lambda each: each.type is bool)}


def _small_button(label: str) -> Any:
    with gr.Row(elem_classes="tight"):
        return gr.Button(label, size="md")


def _markup(html: str, id: str) -> None:
    gr.HTML(html, js_on_load=None, apply_default_css=False, elem_id=id)


def _progress_holder(id: str) -> Any:
    return gr.Markdown(container=True, elem_id=id, elem_classes="progress-holder")
