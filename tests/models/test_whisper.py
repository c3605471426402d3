import json
import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.media import TEXTS, speech, wer
from whisperapp import ModelError, Transcriber
from whisperapp.audio.mel import log_mel
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.folding import FOLDS, GENTLE
from whisperapp.models.operations import Operations
from whisperapp.models.whisper import Whisper

LOGIT_TOLERANCE = 1e-3


def load(name):
    checkpoint = Checkpoint(name)
    return Whisper(checkpoint.weights(), checkpoint.dimensions, Operations(torch.device("cpu"), torch.float32))


def encoded(model, mel, keep=None):
    """A cache with the audio in its second slot."""
    cache = model.decoder.new_cache(2)
    model.decoder.fill_cross_kv(model.encoder(mel, keep), cache, [1])
    return cache


def logits_of(model, mel, tokens, keep=None):
    cursor = model.decoder.from_start([1], tokens.shape[1])
    return model.decoder.logits(model.decoder(tokens[:, None], cursor, encoded(model, mel, keep)))[0, 0]


@pytest.fixture(scope="module")
def mel():
    return log_mel(torch.from_numpy(speech("short"))[None], 80)


@pytest.fixture(scope="module")
def tokens(tiny):
    return torch.tensor([tiny.tokenizer.start("en", "transcribe", False) + tiny.tokenizer.encode(" " + TEXTS["short"])])


@pytest.fixture
def folder(tmp_path):
    """A copy of tiny to alter, as a fine-tune might."""
    for name in ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors"):
        shutil.copyfile(Checkpoint("tiny").require(name), tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("name", ["tiny", "tiny.en"])
@torch.inference_mode()
def test_logits_match_those_of_transformers(name, mel, tokens):
    reference = transformers.WhisperForConditionalGeneration.from_pretrained(f"openai/whisper-{name}")
    expected = reference(mel, decoder_input_ids=tokens).logits[0]
    torch.testing.assert_close(logits_of(load(name), mel, tokens), expected, atol=LOGIT_TOLERANCE, rtol=0)


def test_stepping_through_the_cache_gives_the_logits_of_one_pass(mel, tokens):
    model = load("tiny")
    cache, cursor = encoded(model, mel), model.decoder.from_start([1], 64)
    steps = [
        model.decoder(tokens[:, None, at : at + 1], replace(cursor, positions=torch.tensor([[at]])), cache)
        for at in range(tokens.shape[1])
    ]
    stepped = model.decoder.logits(torch.cat(steps, dim=2))[0, 0]
    torch.testing.assert_close(stepped, logits_of(model, mel, tokens), atol=LOGIT_TOLERANCE, rtol=0)


def test_folded_padding_takes_half_of_the_frames_and_picks_the_same_words(mel, tokens):
    model = load("tiny")
    assert model.encoder(mel, keep=200).features.shape[1] < 1500 / 2
    full, folded = (logits_of(model, mel, tokens, keep)[3:].argmax(1) for keep in (None, 200))
    assert folded.tolist() == full.tolist()


@pytest.mark.parametrize("fold", [GENTLE, *FOLDS.values()], ids=str)
@pytest.mark.parametrize("keep", [200, 731, 1250, 1449, 1497])
def test_a_folded_window_has_the_whole_ones_audio_and_last_frames_and_as_much_weight(mel, fold, keep):
    encoder, mel = load("tiny").encoder, mel.transpose(1, 2)
    encoder._fold = fold
    whole, folded = (encoder._embedded(mel, [each]) for each in (1500, keep))
    whole, features, bias = whole.features, folded.features, folded.packing.bias
    for part in slice(keep), slice(-min(fold.tail, 1500 - keep) or 1500, None):
        torch.testing.assert_close(features[:, part], whole[:, part], atol=1e-4, rtol=0)
        assert not bias[part].any()
    assert abs(bias.exp().sum() - 1500) < fold.stride


@pytest.mark.parametrize("keeps", [[300, None, 200], [731, 200]])
@torch.inference_mode()
def test_windows_that_are_packed_together_are_encoded_as_each_is_alone(mel, keeps):
    encoder, mels = load("tiny").encoder, torch.cat([mel + 0.1 * index for index in range(len(keeps))])
    *_, packed = encoder.layers(mels, keeps)
    for (features, _), own, keep in zip(packed.packing.windows(packed.features), mels, keeps, strict=True):
        torch.testing.assert_close(features, encoder(own[None], keep).features, atol=2e-3, rtol=1e-3)


def test_a_sharded_half_precision_fine_tune_without_generation_settings_transcribes(folder):
    tensors = {name: tensor.half() for name, tensor in load_file(folder / "model.safetensors").items()}
    shard_of = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(tensors)}
    for shard in set(shard_of.values()):
        save_file({name: tensor for name, tensor in tensors.items() if shard_of[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    (folder / "model.safetensors").unlink()
    (folder / "generation_config.json").unlink()
    with Transcriber(folder) as transcriber:
        transcript = transcriber.transcribe(speech("short"), word_timestamps=True)
    assert wer(TEXTS["short"], transcript.text) == 0
    assert len(transcript.segments[0].words) == len(TEXTS["short"].split())


def test_alignment_heads_that_the_model_does_not_have_are_void(folder):
    (folder / "generation_config.json").write_text(json.dumps({"alignment_heads": [[2, 1], [25, 6]]}))
    assert Checkpoint(str(folder)).alignment_heads == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.safetensors", None, "no model.safetensors"),
        ("model.safetensors", b"half a download", "damaged"),
        ("config.json", b"{", "damaged"),
        ("config.json", b'{"model_type": "bert"}', "not a Whisper"),
        ("tokenizer.json", b"{", "damaged"),
    ],
)
def test_a_broken_checkpoint_is_refused_with_its_cause(folder, name, content, cause):
    (folder / name).unlink()
    if content:
        (folder / name).write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        Transcriber(folder)
