import json
import shutil

import pytest
from whisper.tokenizer import get_tokenizer

from whisperapp import ModelError, OptionError, Tokenizer
from whisperapp.models.checkpoint import Checkpoint

TEXTS = [" Hello, world!", " blåbærgrød", "日本語のテキスト", " ภาษาไทย 🙂", "two  spaces\nand a line", ""]


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer("tiny")


def copy_of_tiny(folder, *names):
    for name in ("config.json", *names):
        shutil.copy(Checkpoint("tiny").require(name), folder / name)
    return str(folder)


@pytest.mark.parametrize("model", ["tiny", "tiny.en"])
def test_ids_equal_those_of_openai_whisper(model):
    ours, theirs = Tokenizer(model), get_tokenizer(model == "tiny", language="en", task="transcribe")
    assert [ours.encode(text) for text in TEXTS] == [theirs.encode(text) for text in TEXTS]
    assert ours.start("English", timestamps=False) == list(theirs.sot_sequence_including_notimestamps)
    assert (ours.end_of_text, ours.start_of_previous) == (theirs.eot, theirs.sot_prev)
    assert (ours.no_speech, ours.first_timestamp) == (theirs.no_speech, theirs.timestamp_begin)
    assert list(ours.spellings) == theirs.encoding.decode_tokens_bytes(range(theirs.eot))
    assert list(ours.languages.values()) == (sorted(theirs.all_language_tokens) if model == "tiny" else [])


def test_text_that_looks_like_a_control_token_stays_text(tokenizer):
    text = "<|en|> <|1.00|><|endoftext|>"
    assert max(tokenizer.encode(text)) < tokenizer.end_of_text
    assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize("special_tokens", [False, True])
def test_a_padded_batch_decodes_to_its_texts(tokenizer, special_tokens):
    batch = tokenizer.encode_batch(TEXTS, special_tokens=special_tokens, pad_to="longest")
    assert len({len(each.ids) for each in batch}) == 1
    assert tokenizer.decode_batch(each.ids for each in batch) == TEXTS


def test_a_stray_part_of_a_character_is_left_out(tokenizer):
    assert tokenizer.decode([*tokenizer.encode(" a"), tokenizer.encode("齉")[0], *tokenizer.encode(" b")]) == " a b"


def test_special_tokens_are_spelt_out_on_request(tokenizer):
    (encoding,) = tokenizer.encode_batch([" Oui"], special_tokens=True, language="fr", task="translate")
    assert tokenizer.decode([*encoding.ids, tokenizer.first_timestamp + 51], special_tokens=True) == (
        "<|startoftranscript|><|fr|><|translate|><|notimestamps|> Oui<|endoftext|><|1.02|>"
    )


def test_masks_offsets_and_lengths_follow_the_padding(tokenizer):
    (left,) = tokenizer.encode_batch([" one two"], special_tokens=True, pad_to=9, pad_side="left")
    assert left.attention_mask == [0, 0, 1, 1, 1, 1, 1, 1, 1]
    assert left.special_tokens_mask == [1, 1, 1, 1, 1, 1, 0, 0, 1]
    assert (left.offsets[5:], left.length) == ([(0, 0), (0, 4), (4, 8), (0, 0)], 7)
    (right,) = tokenizer.encode_batch([" one two"], pad_to=3)
    assert (right.ids[2], right.attention_mask, right.length) == (tokenizer.end_of_text, [1, 1, 0], 2)


def test_padding_takes_the_smallest_length_that_holds_every_text(tokenizer):
    assert [len(each.ids) for each in tokenizer.encode_batch([" a", " a b c"], pad_to=[16, 2, 4])] == [4, 4]


@pytest.mark.parametrize(("side", "kept"), [("right", " a b"), ("left", " c d")])
def test_truncation_cuts_text_from_either_side_and_keeps_the_special_tokens(tokenizer, side, kept):
    (cut,) = tokenizer.encode_batch([" a b c d"], special_tokens=True, max_length=7, truncate_side=side)
    assert cut.ids == [*tokenizer.start(timestamps=False), *tokenizer.encode(kept), tokenizer.end_of_text]


def test_tokens_and_ids_are_looked_up_both_ways(tokenizer):
    for token in ("Ġthe", "<|fr|>", "<|endoftext|>", "<|30.00|>"):
        assert tokenizer.id_to_token(tokenizer.token_to_id(token)) == token
    assert tokenizer.token_to_id("no such token") is tokenizer.id_to_token(-1) is None


@pytest.mark.parametrize(
    "bad", [{"pad_to": 1}, {"pad_to": "most"}, {"pad_side": "top"}, {"max_length": 2, "special_tokens": True}]
)
def test_an_unusable_layout_is_refused(tokenizer, bad):
    with pytest.raises(OptionError):
        tokenizer.encode_batch([" a b"], **bad)


def test_a_language_that_the_model_lacks_is_refused(tokenizer):
    with pytest.raises(OptionError, match="Cantonese"):
        tokenizer.start("yue")


@pytest.mark.parametrize("names", [("vocab.json", "merges.txt", "added_tokens.json"), ("tokenizer.json",), ()])
def test_a_checkpoint_without_timestamp_tokens_or_some_files_gets_the_same_tokenizer(tokenizer, tmp_path, names):
    folder = copy_of_tiny(tmp_path, *names)
    for path in (tmp_path / name for name in names if "token" in name):
        data = json.loads(path.read_bytes())
        if "added_tokens" in data:
            data["added_tokens"] = [added for added in data["added_tokens"] if added["id"] < tokenizer.first_timestamp]
        else:
            data = {name: token for name, token in data.items() if token < tokenizer.first_timestamp}
        path.write_text(json.dumps(data))
    other = Tokenizer(folder)
    assert other.encode_batch(TEXTS, special_tokens=True) == tokenizer.encode_batch(TEXTS, special_tokens=True)
    assert other.token_to_id("<|0.00|>") == tokenizer.first_timestamp


def test_a_damaged_tokenizer_is_named(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(ModelError, match=r"tokenizer .* is damaged"):
        Tokenizer(copy_of_tiny(tmp_path))
