import json
import math
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.subtitles.making import said, transcript_of
from whisperapp import AudioError, Segment, Transcript, Word
from whisperapp.subtitles.formats import FORMATS
from whisperapp.transcript import Hypothesis

VERSION_1 = Path(__file__).with_name("version-1.json")  # Never write it again: it stands for users' files.
STORED = Transcript(
    [
        Segment(
            *(0.5, 1.75, " Ça va ?", 0, "fr", "Channel 1"),
            words=[Word(" Ça", 0.5, 1.0, 0.875), Word(" va ?", 1.0, 1.75, 0.5)],
            tokens=[11527, 2773, 2506],
            temperature=0.2,
            avg_logprob=-0.25,
            compression_ratio=0.75,
            no_speech_prob=0.125,
            doubts=["cut short"],
            alternatives=[Hypothesis(" Sa va", [6299, 2773], -1.5)],
            top_logprobs=[[(11527, -0.125)]],
        )
    ],
    *("fr", 2.0, 0.96875, "tiny", {"beam_size": 2, "hotwords": ("Ça",), "token_bias": ((5, 1.5),)}, 1, 25.0),
    warnings=["damaged audio was skipped"],
    unaligned=["Au revoir."],
)


def test_a_version_1_file_still_opens():
    assert Transcript.load(VERSION_1) == STORED


def test_a_saved_transcript_loads_unchanged(tmp_path):
    STORED.save(tmp_path / "talk.json")
    assert Transcript.load(tmp_path / "talk.json") == STORED == Transcript.from_dict(STORED.to_dict())


def test_json_has_openai_whispers_keys():
    data = json.loads(STORED.render("json"))
    keys = "id seek start end text tokens temperature avg_logprob compression_ratio no_speech_prob words"
    assert (data["text"], data["language"], data["format_version"]) == ("Ça va ?", "fr", 1)
    assert data["segments"][0].keys() >= set(keys.split())
    assert data["segments"][0]["words"][0] == {"word": " Ça", "start": 0.5, "end": 1.0, "probability": 0.875}
    assert data["segments"][0]["doubtful"] is True


def test_openai_whispers_own_json_opens():
    data = {"text": " Hi.", "language": "English", "segments": [{"seek": 0, "start": 0, "end": 2, "text": " Hi."}]}
    assert Transcript.from_dict(data) == Transcript([Segment(0, 2, " Hi.")], "en", 2)


def test_an_impossible_token_does_not_make_invalid_json(tmp_path):
    transcript_of(said(" Hi", top_logprobs=[[(1, -math.inf)]])).save(path := tmp_path / "talk.json")
    assert "Infinity" not in path.read_text()
    assert Transcript.load(path).segments[0].top_logprobs[0][0][1] < -1e300


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ('{"name": "app"}', "no segments"),
        ('{"format_version": 2, "segments": []}', "newer whisperapp"),
        ('{"segments": [{"start": 0, "end": 1}]}', "segments.0.text"),
        ('{"segments": [{"start": NaN, "end": 1, "text": ""}]}', "segments.0"),
        ('{"segments": [{"start": 2, "end": 1, "text": ""}]}', "from 2 s to 1 s"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    (path := tmp_path / "talk.json").write_text(text)
    with pytest.raises(AudioError, match=f"talk.json.*{cause}"):
        Transcript.load(path)


def test_damaged_data_is_refused_or_renders_in_every_format():
    draw, refused = random.Random(0), 0
    for _ in range(400):
        data = STORED.to_dict()
        part = draw.choice([data, data["segments"][0], data["segments"][0]["words"][0], data["options"]])
        part[draw.choice(list(part))] = draw.choice([None, -1, 0, 1e308, "", " ", "x\0", [], [[]], {}, True, math.nan])
        try:
            transcript = Transcript.from_dict(data)
        except AudioError:
            refused += 1
            continue
        assert all(
            transcript.to_bytes(format, highlight_words=True) is not None for format in FORMATS if format != "docx"
        )
    assert 0 < refused < 400


def test_reshaping_needs_no_torch():
    code = f"import sys, whisperapp; whisperapp.Transcript.load({str(VERSION_1)!r}).render('srt'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True).split()
    assert "whisperapp.subtitles.cues" in loaded
    assert "torch" not in loaded
