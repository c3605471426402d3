import shlex
from dataclasses import fields

import pytest

from whisperapp import OptionError
from whisperapp.cli import main
from whisperapp.cli.flags import parse
from whisperapp.cli.invocation import Invocation
from whisperapp.options import Options, Settings
from whisperapp.subtitles.formats import FORMATS
from whisperapp.subtitles.style import Style
from whisperapp.web.settings import ServerSettings


def invocation(line):
    _, inputs, given = parse(shlex.split(line))
    return Invocation.parse(inputs, given)


@pytest.mark.parametrize(("command", "kinds"), [([], [Settings, Options, Style]), (["serve"], [ServerSettings])])
def test_every_declared_option_has_a_flag_in_both_spellings(capsys, command, kinds):
    assert main([*command, "--help"]) == 0
    page = capsys.readouterr().out
    for name in {each.name for kind in kinds for each in fields(kind)} - {"processors", "sample_rate"}:
        assert f"--{name.replace('_', '-')} " in page
        assert list(parse([*command, f"--{name}", "None"])[2]) == [name]


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("--language French,DE -l es", "language", ("fr", "de", "es")),
        ("--lang auto", "language", ()),
        ("--no-vad", "vad", False),
        ("--no_vad --vad=yes", "vad", True),
        ("--task translate --task transcribe", "task", "transcribe"),
        ("--speakers 2-5", "speakers", (2, 5)),
        ("--vad False", "vad", False),
        ("--no_speech_threshold None", "no_speech_threshold", None),
        ("--logprob_threshold -1.5", "logprob_threshold", -1.5),
        ("--initial-prompt '- Hi, there'", "initial_prompt", "- Hi, there"),
        ("--prefix=--", "prefix", "--"),
        ("--hotwords 'New York, Okonkwo' --hotwords Zyntrax", "hotwords", ("New York", "Okonkwo", "Zyntrax")),
        ("--suppress_tokens -1,50", "suppress_tokens", (-1, 50)),
        ("--suppress_tokens ''", "suppress_tokens", ()),
        ("--suppress-sequences 1,2 --suppress-sequences 3", "suppress_sequences", ((1, 2), (3,))),
        ("--token-bias 50:2,51=-1", "token_bias", ((50, 2.0), (51, -1.0))),
        ("--forced-tokens 1:440", "forced_tokens", ((1, 440),)),
        ("--temperature 0", "temperature", (0,)),
        ("--temperature 0 --best_of 5 --beam_size 5", "temperature", (0, 0.2, 0.4, 0.6, 0.8, 1)),
        ("--temperature 0.4 --temperature_increment_on_fallback 0.3", "temperature", (0.4, 0.7, 1)),
        ("--temperature_increment_on_fallback None", "temperature", (0,)),
        ("--beam_size None", "beam_size", None),
        ("--clip_timestamps 5,9", "end", 9),
        ("-f vtt", "word_timestamps", True),
        ("-f txt -f json", "word_timestamps", False),
        ("-f txt --embed", "word_timestamps", True),
        ("--word_timestamps False", "word_timestamps", False),
    ],
)
def test_typed_values_become_options(line, name, value):
    assert getattr(invocation(line).options, name) == value


def test_a_switch_does_not_take_the_input_after_it():
    _, inputs, given = parse(["--overwrite", "a.mp4", "--ray", "b.mp4", "-fvtt", "-", "-o", "-", "--", "--odd.mp4"])
    assert inputs == ["a.mp4", "b.mp4", "-", "--odd.mp4"]
    assert given == {"overwrite": True, "ray": "local", "output_format": ("vtt",), "output_dir": "-"}
    assert parse(["--ray", "localhost:6379", "a.mp4"])[1:] == (["a.mp4"], {"ray": "localhost:6379"})


def test_openai_whispers_flags_work_as_typed():
    typed = invocation(
        "talk.mp4 --model base --language Japanese --task translate --output_dir out --output_format all "
        "--verbose False --word_timestamps True --device cpu --fp16 False --threads 0 --max_line_width 30 "
        "--max_line_count 1 --highlight_words True --condition_on_previous_text True --carry_initial_prompt True"
    )
    assert typed.settings == Settings("base", "cpu", "float32")
    assert typed.style == Style(max_line_width=30, max_line_count=1, highlight_words=True)
    assert typed.options == Options(("ja",), task="translate", word_timestamps=True, condition_on_previous_text=True)
    assert (typed.outputs.formats, typed.outputs.output_dir) == (FORMATS, "out")


def test_a_model_that_openai_whisper_downloaded_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", "restored afterwards")
    (tmp_path / "base.pt").touch()
    assert invocation(f"--model_dir '{tmp_path}' --model base").settings.model == str(tmp_path / "base.pt")
    assert invocation(f"--model_dir '{tmp_path}' --model tiny").settings.model == "tiny"


def test_word_lists_come_from_files_too(tmp_path):
    (path := tmp_path / "words.txt").write_bytes("\ufeffSmith, Jr.\r\n\r\nZoë\r\n".encode())
    options = invocation(f"--hotwords Ann --hotwords-file '{path}' --banned_words_file '{path}'").options
    assert (options.hotwords, options.banned_words) == (("Ann", "Smith, Jr.", "Zoë"), ("Smith, Jr.", "Zoë"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--beam-sise 2", "did you mean --beam-size"),
        ("--max-line", "--max-line-width or --max-line-count"),
        ("-x", "No such option: -x"),
        ("--compute_type int8", "use --precision"),
        ("--diarize", "use --speakers"),
        ("--min_speakers 2", "give --speakers a range"),
        ("--vad=perhaps", "'perhaps' for vad"),
        ("--start 3 --clip-timestamps 5", "either --clip-timestamps or --start"),
        ("--fp16 False --precision float16", "contradicts"),
        ("--without-timestamps --max-initial-timestamp 2", "needs timestamp tokens"),
        ("-f txt --max-line-width 30", "--max-line-width needs a format with cues"),
        ("--top-logprobs 2", "needs -f json"),
        ("--speaker-model voices.onnx", "needs --speakers"),
        ("-o talk.sbv", "must be a folder, or a file of"),
        ("--model", "--model needs a value"),
        ("--model --quiet", "--model needs a value"),
        ("--beam-size many", "'many' for beam_size"),
        ("--token-bias 5", "token_bias"),
        ("--temperature warm", "temperature"),
        ("--language Elvish", "unknown language"),
        ("--precision int3", "precision"),
        ("-f pdf", "unknown format 'pdf'"),
        ("-f all -o -", "one format"),
        ("-f vtt -o talk.srt", "one srt file"),
        ("--patience 2", "needs a beam_size"),
        ("''", "empty"),
    ],
)
def test_a_mistake_is_named(line, cause):
    with pytest.raises(OptionError, match=cause):
        invocation(line)
