import datetime
import json
import shutil

import peft
import pytest
import torch
import whisper
from safetensors.torch import load_file, save_file

from benchmarks.peers import openai_checkpoint
from tests.media import TEXTS, speech, wer
from tests.models.miniature import assert_holds, miniature
from whisperapp import ModelError, Transcriber
from whisperapp.models.checkpoint import Checkpoint, CheckpointError
from whisperapp.models.operations import Operations
from whisperapp.models.whisper import Whisper

ATTENTION = ["q_proj", "v_proj"]


@pytest.fixture
def folder(tmp_path):
    miniature().save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def refusal(path):
    with pytest.raises(CheckpointError) as caught:
        checkpoint = Checkpoint(str(path))
        Whisper(checkpoint.weights(), checkpoint.dimensions, Operations(torch.device("cpu"), torch.float32))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def trained(base, target, safetensors=True, **settings):
    """Save an adapter whose every trainable number has moved, and give the model that PEFT runs with it."""
    model = miniature()
    model.name_or_path = model.config.name_or_path = str(base)
    adapted = peft.get_peft_model(model, peft.LoraConfig(**{"r": 4, "target_modules": ATTENTION} | settings))
    generator = torch.Generator().manual_seed(1)
    for parameter in adapted.parameters():
        if parameter.requires_grad:
            parameter.data += torch.randn(parameter.shape, generator=generator) / 10
    adapted.save_pretrained(target, safe_serialization=safetensors)
    return adapted.eval()


@torch.inference_mode()
def assert_same_logits(path, reference):
    """Our tensors go into transformers' model, so that only the merge is compared."""
    weights, ours = Checkpoint(str(path)).weights(), miniature(seed=2)
    ours.model.load_state_dict({name: weights[name] for name in ours.model.state_dict()})
    if (output := weights.untied_output()) is not None:
        ours.proj_out.weight = torch.nn.Parameter(output)
    mel, tokens = torch.randn(1, 80, 3000, generator=torch.Generator().manual_seed(0)), torch.arange(1, 9)[None]
    found, expected, before = (
        model(input_features=mel, decoder_input_ids=tokens).logits for model in (ours, reference, miniature())
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert (expected - before).abs().max() > 0.01


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "settings",
    [
        {"lora_alpha": 32},
        {"safetensors": False},
        {"use_rslora": True, "target_modules": "all-linear"},
        {"rank_pattern": {"q_proj": 2}, "alpha_pattern": {r"decoder\.layers\.1.*v_proj": 40}},
        {"use_dora": True, "target_modules": ["fc1", "embed_tokens"]},
        {"bias": "all", "modules_to_save": ["layer_norm", "proj_out"]},
        {"target_modules": ["embed_tokens"]},
        {"target_modules": ["proj_out"]},
        {"modules_to_save": ["embed_tokens"]},
        {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True},
        {"target_modules": ["embed_tokens"], "ensure_weight_tying": True},
    ],
    ids=str,
)
def test_an_adapter_gives_the_logits_that_peft_gives(folder, tmp_path, settings):
    assert_same_logits(tmp_path / "adapter", trained(folder, tmp_path / "adapter", **settings))


@pytest.mark.parametrize("use_dora", [False, True])
def test_an_adapter_of_the_convolutions_gives_the_weights_that_peft_merges(folder, tmp_path, use_dora):
    adapted = trained(folder, tmp_path / "adapter", target_modules=["conv1", "conv2"], use_dora=use_dora)
    assert_holds(tmp_path / "adapter", adapted.merge_and_unload())


def test_an_adapter_beside_weights_is_merged_into_them(folder):
    adapted = trained(folder, folder)
    edit_json(folder / "adapter_config.json", base_model_name_or_path="/on/another/machine")
    assert_same_logits(folder, adapted)
    assert Checkpoint(str(folder)).weights().untied_output() is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"peft_type": "IA3"}, "merge_and_unload"),
        ({"init_lora_weights": "pissa_niter_4"}, "pissa"),
        ({"layer_replication": [[0, 2]]}, "layer_replication"),
        ({"lora_alpha": "much"}, "damaged"),
        ({"base_model_name_or_path": None}, "names no base model"),
        ({"base_model_name_or_path": "/on/another/machine"}, "the base model of adapter"),
        ({"base_model_name_or_path": "tiny"}, "does not fit"),
    ],
)
def test_an_adapter_that_cannot_be_merged_is_refused(folder, tmp_path, changes, cause):
    trained(folder, tmp_path / "adapter")
    edit_json(tmp_path / "adapter/adapter_config.json", **changes)
    assert cause in refusal(tmp_path / "adapter")


def test_an_adapter_is_refused_if_a_tensor_would_go_unused_or_it_is_its_own_base(folder, tmp_path):
    trained(folder, adapter := tmp_path / "adapter", lora_bias=True)
    assert "lora_B.bias" in refusal(adapter)
    edit_json(adapter / "adapter_config.json", base_model_name_or_path=str(adapter))
    assert "names no base model" in refusal(adapter)


def test_an_adapter_of_a_stock_model_transcribes_with_its_tokenizer(tmp_path):
    settings = {"peft_type": "LORA", "base_model_name_or_path": "tiny", "lora_alpha": 1}
    (tmp_path / "adapter_config.json").write_text(json.dumps(settings))
    layer, generator = "base_model.model.model.encoder.layers.0.fc1", torch.Generator().manual_seed(0)
    shapes = {f"{layer}.lora_A.weight": (2, 384), f"{layer}.lora_B.weight": (1536, 2)}
    factors = {name: torch.randn(shape, generator=generator) / 100 for name, shape in shapes.items()}
    save_file(factors, tmp_path / "adapter_model.safetensors")
    with Transcriber(tmp_path) as transcriber:
        assert wer(TEXTS["short"], transcriber.transcribe(speech("short")).text) == 0


def test_pytorch_model_bin_loads_with_its_embedding_once(folder):
    (folder / "model.safetensors").unlink()
    torch.save(miniature().state_dict(), folder / "pytorch_model.bin")
    assert_holds(folder, miniature())
    assert Checkpoint(str(folder)).weights().parameters == miniature().num_parameters()


def test_a_pickle_that_names_anything_but_tensors_or_is_cut_is_refused(folder):
    (folder / "model.safetensors").unlink()
    torch.save({"when": datetime.date(2020, 1, 1)}, path := folder / "pytorch_model.bin")
    assert "nothing else is safe to load" in refusal(folder)
    torch.save(miniature().state_dict(), path)
    path.write_bytes(path.read_bytes()[:100_000])
    assert "damaged" in refusal(folder)
    torch.save(miniature().state_dict(), path, _use_new_zipfile_serialization=False)
    assert "before torch 1.6" in refusal(folder)


def test_a_file_of_openai_whisper_transcribes_as_the_same_weights_do(tmp_path, tiny):
    saved = openai_checkpoint("tiny")
    model = whisper.Whisper(whisper.ModelDimensions(**saved["dims"]))
    model.load_state_dict(saved["model_state_dict"])
    torch.save({"dims": saved["dims"], "model_state_dict": model.half().state_dict()}, path := tmp_path / "tuned.pt")
    with Transcriber(path) as transcriber:
        ours, stock = (each.transcribe(speech("short")).segments[0] for each in (transcriber, tiny))
    assert ours.tokens == stock.tokens
    assert ours.avg_logprob == pytest.approx(stock.avg_logprob, abs=0.01)
    assert "give the path of tuned.pt" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("files", "given", "cause"),
    [
        ({"whisper-large-v3/config.json": '{"lang_ids": []}'}, "whisper-large-v3", "CTranslate2.*'large-v3'"),
        ({"faster-distil-whisper-small.en/vocabulary.txt": ""}, "faster-distil-whisper-small.en", "'distil-small.en'"),
        ({"ggml-base.en-q5_1.bin": "lmgg"}, "ggml-base.en-q5_1.bin", "ggml.*'base.en'"),
        ({"mine/ggml-model.bin": "lmgg"}, "mine", "ggml.*converted from"),
        ({"mine/config.json": '{"model_type": "whisper", "n_audio_state": 384}'}, "mine", "MLX"),
        ({"mine/model.safetensors": ""}, "mine/model.safetensors", "give its folder"),
        ({"mine/model-00001-of-00002.safetensors": ""}, "mine/model-00001-of-00002.safetensors", "give its folder"),
        ({"mine/model.bin": "", "mine/vocabulary.json": ""}, "mine/model.bin", "CTranslate2"),
        ({"small-encoder.onnx": ""}, "small-encoder.onnx", "ONNX.*'small'"),
        ({"mine/weights.npz": ""}, "mine/weights.npz", "MLX"),
        ({"talk.wav": "RIFF"}, "talk.wav", "talk.wav is (not a file of plain tensors|damaged)"),
    ],
)  # fmt: skip
def test_what_is_not_ours_is_refused_with_what_to_use(tmp_path, files, given, cause):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(ModelError, match=cause):
        Transcriber(tmp_path / given)


def test_weights_that_are_quantised_or_of_another_size_are_refused(folder):
    tensors, name = load_file(shutil.copy(folder / "model.safetensors", folder / "kept")), "model.encoder.conv2.weight"
    save_file(tensors | {name: tensors[name].to(torch.int8)}, folder / "model.safetensors")
    assert "quantised" in refusal(folder)
    edit_json(folder / "config.json", vocab_size=97)
    assert "of shape (97, 64)" in refusal(folder)


def test_an_index_names_only_files_beside_it(folder):
    (folder / "model.safetensors").rename(folder.parent / "model.safetensors")
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../model.safetensors"}}')
    assert "must name files beside it" in refusal(folder)
