import av
import pytest
from av.stream import Disposition

from tests.media import audio_packets, mux, silence, speech, video_packets, write_media
from whisperapp import AudioError, OptionError
from whisperapp.audio.probe import audio_track, subtitle_languages, track_checksums


def film(path, *tracks, subtitles=()):
    """Each track is its language, then optionally a flag, then optionally a title."""
    with av.open(path, "w") as container:
        packets = [video_packets(container, 0.2), *(audio_packets(container, silence(0.2), "aac") for _ in tracks)]
        streams = [*container.streams.audio, *(container.add_mux_stream("subrip") for _ in subtitles)]
        for stream, track in zip(streams, [*tracks, *subtitles], strict=True):
            language, flag, title = [*track.split(" ", 2), "-", ""][:3]
            stream.metadata.update(language=language, title=title.strip("-"))
            stream.disposition = Disposition(0) if flag == "-" else Disposition[flag]
        mux(container, packets)
    return path


@pytest.mark.parametrize(
    ("tracks", "languages", "wanted"),
    [
        (["ger default", "eng"], (), 0),
        (["ger default", "eng"], ("en",), 1),
        (["eng default", "ger"], ("de",), 1),
        (["eng default", "deu"], ("fr", "de"), 1),
        (["eng", "ger default"], ("en", "de"), 1),
        (["eng", "ger default"], ("fr",), 1),
        (["ger default", "und"], ("en",), 1),
        (["eng visual_impaired", "eng"], (), 1),
        (["eng comment", "ger default", "eng"], ("en",), 2),
        (["eng - Director's Commentary", "eng - Stereo"], (), 1),
        (["ger - Audiodeskription", "ger"], (), 1),
        (["eng - English AD", "eng - Bad mix"], (), 1),
        (["ger default", "eng comment"], ("en",), 0),
        (["eng visual_impaired"], (), 0),
    ],
)
def test_the_programmes_own_sound_in_the_wanted_language_is_chosen(tmp_path, tracks, languages, wanted):
    path = film(tmp_path / "a.mkv", *tracks)
    assert audio_track(path, languages=languages) == wanted
    assert audio_track(path, 0, languages) == 0


def test_a_broadcasts_audio_description_is_passed_over(tmp_path):
    assert audio_track(film(tmp_path / "a.ts", "eng visual_impaired", "qad", "eng")) == 2


def test_the_language_option_chooses_the_track(tiny, tmp_path):
    assert tiny.transcribe(film(tmp_path / "a.mp4", "deu default", "eng"), language="en").track == 1


def test_subtitle_tracks_count_unless_they_cover_only_a_part(tmp_path):
    subtitles = ["ger", "und", "fre forced", "spa - Spanish (Forced)", "ita comment", "jpn - Full, with signs"]
    assert subtitle_languages(film(tmp_path / "a.mkv", "eng", subtitles=subtitles)) == {"de", "ja", None}
    assert subtitle_languages(film(tmp_path / "b.mkv", "eng")) == set()


def test_a_probe_fails_as_opening_does(tmp_path):
    for probe in (subtitle_languages, audio_track, track_checksums):
        with pytest.raises(AudioError, match="not an audio or video file"):
            probe(__file__)
    with pytest.raises(OptionError, match="no audio track 1"):
        audio_track(film(tmp_path / "a.mkv", "eng"), 1)


def test_checksums_follow_the_sound_and_not_its_container(tmp_path):
    def checksum(name, clip):
        ((value, time),) = track_checksums(write_media(tmp_path / name, speech(clip), codec="aac", video=True, delay=1))
        assert time == pytest.approx(1, abs=0.1)
        return value

    assert checksum("a.mp4", "short") == checksum("a.mkv", "short") != checksum("b.mp4", "thanks")
    alone = track_checksums(path := write_media(tmp_path / "a.ogg", speech("short")))
    path.write_bytes(path.read_bytes() * 2)
    assert track_checksums(path) != alone
