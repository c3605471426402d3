import random
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.media import TEXTS
from tests.subtitles.making import ramble, said, transcript_of
from whisperapp import Segment, Transcript


def times_of(transcript, cuts):
    return [(cue.start, cue.end) for cue in replace(transcript, shot_changes=cuts).as_cues().segments]


@pytest.mark.parametrize(
    ("cut", "times"),
    [
        pytest.param(9.0, (10.0, 12.5), id="far away"),
        pytest.param(9.6, (9.6, 12.5), id="speech begins soon after it"),
        pytest.param(10.12, (10.12, 12.5), id="speech begins just before it"),
        pytest.param(10.4, (9.9, 12.5), id="speech begins well before it"),
        pytest.param(11.0, (10.0, 12.5), id="in mid-speech"),
        pytest.param(12.2, (10.0, 12.12), id="while the cue lingers"),
        pytest.param(12.8, (10.0, 12.72), id="soon after the cue"),
    ],
)
def test_a_cue_comes_on_a_cut_and_leaves_two_frames_before_one(cut, times):
    transcript = transcript_of(said(" Good morning to you", start=10, pace=0.1), frame_rate=25.0)
    assert times_of(transcript, [cut]) == [times]


def test_a_cue_is_on_the_first_frame_of_its_shot():
    cut = 100 * 1001 / 24000  # 4.17083 s
    assert times_of(transcript_of(said(" Good morning to you", start=4.3)), [cut])[0][0] == 4.17


def test_speech_that_runs_past_a_cut_keeps_its_cue():
    first = said(" The children needed somewhere to study in the winter.")
    second = said(" So the council added a second floor to the building.", start=first.end + 0.1)
    transcript = transcript_of(first, second)
    assert times_of(transcript, [first.end - 0.35]) == times_of(transcript, [])


def test_a_subtitle_files_cues_snap_and_its_twins_stay_together():
    cues = [Segment(1.2, 3, " Hello"), Segment(1.2, 3, " Hola"), Segment(3.3, 5, " Bye"), Segment(3.3, 5, " Adiós")]
    transcript = Transcript(cues, None, 5, frame_rate=25.0, shaped=True)
    assert times_of(transcript, [1.0, 3.2]) == [(1.0, 3.12)] * 2 + [(3.2, 5)] * 2


def test_cuts_are_stored_with_the_transcript():
    transcript = transcript_of(said(" Good morning to you", start=10), shot_changes=[9.6])
    assert "00:00:09,600 -->" in Transcript.from_dict(transcript.to_dict()).render("srt")


@pytest.mark.parametrize("seed", range(10))
def test_snapping_breaks_no_other_rule(seed):
    transcript, draw = ramble(seed, [f" {word}" for word in TEXTS["long"].split()]), random.Random(seed)
    cuts = [draw.uniform(0, transcript.duration) for _ in range(int(transcript.duration / 2))]
    before, after = times_of(transcript, []), times_of(transcript, cuts)
    assert before != after
    assert all(later[0] - cue[1] > 0.082 for cue, later in pairwise(after))
    for old, (start, end) in zip(before, after, strict=True):
        assert 5 / 6 - 0.001 <= end - start <= 7.001
        assert -0.5 <= start - old[0] <= 0.2
