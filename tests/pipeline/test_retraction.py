import pytest

from tests.media import speech


@pytest.mark.parametrize("search", [{}, {"beam_size": 2, "n_best": 2}, {"temperature": 0.2, "top_logprobs": 1}])
def test_a_banned_word_is_taken_back_and_the_text_goes_on_without_glued_words(tiny, search):
    transcript = tiny.transcribe(speech("short"), language="en", banned_words=["train", "station", "ear"], **search)
    for text in [transcript.text, *(each.text for each in transcript.segments[0].alternatives)]:
        words = text.lower().split()
        assert not {"train", "station"} & set(words)
        assert {"leaves", "early"} <= set(words)


def test_a_banned_word_in_the_users_own_prefix_stays(tiny):
    text = tiny.transcribe(speech("short"), language="en", banned_words="train", prefix="The train").text
    assert text.startswith("The train leaves the station")
