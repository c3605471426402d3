"""The two networks: 3D-Speaker's CAM++ for embeddings (Apache-2.0), and pyannote's segmentation 3.0 (MIT)."""

from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Semaphore
from typing import NamedTuple

import numpy as np
import onnxruntime

from ..audio import RATE
from ..errors import ModelError
from ..models.checkpoint import CheckpointError, download
from ..threads import in_thread
from .filterbank import BINS


class HubFile(NamedTuple):
    repository: str
    filename: str
    revision: str | None = None


EMBEDDING = HubFile(
    "csukuangfj/speaker-embedding-models",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
)
SEGMENTATION = HubFile(
    "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx", "733a93b6473d019a773298e08cefa686894b1854"
)
LOCAL_EMBEDDING, LOCAL_SEGMENTATION = "embedding.onnx", "segmentation.onnx"
CLASSES = 7  # Nobody, each of three voices, and each pair of them.
SHORTEST = 12  # Frames. The network pools a standard deviation over time, which needs several.


class SpeakerModel:
    """Any number of threads may share one. Together they keep at most `threads` cores busy."""

    def __init__(self, source: str | None = None, device: str = "cpu", threads: int = 1) -> None:
        """`source` is the embedding network: an ONNX file, its folder, OWNER/REPO/FILE on the hub, or the default."""
        embedding, segmentation = _find(source)
        self._embedding = _Network(embedding, device, "a speaker embedding", (SHORTEST, BINS), ())
        self._segmentation = _Network(segmentation, device, "pyannote's segmentation", (1, RATE), (CLASSES,))
        self._threads, self._cores = threads, Semaphore(threads)

    def embed(self, phrases: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Filterbanks, [frames, BINS] each -> a unit vector for each."""
        return self._map(self._embed, phrases)

    def segment(self, chunks: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Up to 10 s of samples each -> [steps, CLASSES] probabilities for each."""
        return self._map(lambda samples: np.exp(self._segmentation(samples[None])), chunks)

    def _map(self, function: Callable[[np.ndarray], np.ndarray], inputs: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Inputs are short and of all lengths, so each takes one core, and results do not depend on `threads`."""
        results = list(inputs)
        # The longest go first, so that the threads end together.
        waiting = iter(sorted(range(len(results)), key=lambda index: -len(results[index])))

        def work() -> None:
            with self._cores:
                for index in waiting:
                    results[index] = function(results[index])

        for future in [in_thread(work) for _ in range(min(self._threads, len(results)))]:
            future.result()
        return results

    def _embed(self, features: np.ndarray) -> np.ndarray:
        features = np.resize(features, (max(len(features), SHORTEST), BINS))
        vector = np.nan_to_num(self._embedding(features - features.mean(axis=0)))
        # Some exports end in a ReLU, whose offset would make all voices alike.
        vector -= vector.mean()
        return vector / max(np.linalg.norm(vector), np.float32(1e-9))


class _Network:
    def __init__(self, path: Path, device: str, kind: str, takes: tuple[int, int], gives: tuple[int, ...]) -> None:
        """Tried on an input of shape `takes`; its output must have the shape `gives` after the first axis."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for every length of input.
        options.log_severity_level = 4  # Failures are raised, and need not be printed too.
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=_providers(device))
            self._input = self._session.get_inputs()[0].name
            shape = self(np.zeros(takes, np.float32)).shape
        except Exception as error:  # onnxruntime's errors share no base.
            reason = " ".join(str(error).split())
            raise ModelError(f"{path} is damaged, or is not {kind} network in ONNX: {reason:.300}") from error
        if not shape or shape[1:] != gives:
            raise ModelError(f"{path} is not {kind} network: its output has the shape {shape}")

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self._session.run(None, {self._input: values[None]})[0][0]


def _providers(device: str) -> list[str | tuple[str, dict[str, str]]]:
    """Only the onnxruntime-gpu package has CUDA."""
    kind, _, index = device.partition(":")
    if kind != "cuda" or "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return ["CPUExecutionProvider"]
    # By default cuDNN times its algorithms anew for each length of input.
    settings = {"device_id": index or "0", "cudnn_conv_algo_search": "HEURISTIC"}
    return [("CUDAExecutionProvider", settings), "CPUExecutionProvider"]


def _find(source: str | None) -> tuple[Path, Path]:
    """The files of the embedding and the segmentation network."""
    if source is not None:
        given = Path(source).expanduser()
        if (path := given / LOCAL_EMBEDDING if given.is_dir() else given).is_file():
            beside = path.with_name(LOCAL_SEGMENTATION)
            return path, beside if beside.is_file() else _download_segmentation()
    file = EMBEDDING if source is None else _hub_file(source)
    return _download(file, "give its path as speaker_model (--speaker-model)"), _download_segmentation()


def _hub_file(source: str) -> HubFile:
    name, _, revision = source.partition("@")
    parts = name.split("/", 2)
    if len(parts) < 3 or source.startswith((".", "/", "~")) or Path(source).exists():
        raise ModelError(
            f"speaker_model {source!r} is not a file, a folder with {LOCAL_EMBEDDING}, or OWNER/REPO/FILE on the hub"
        )
    return HubFile("/".join(parts[:2]), parts[2], revision or None)


def _download_segmentation() -> Path:
    return _download(SEGMENTATION, f"save it as {LOCAL_SEGMENTATION} beside the file that speaker_model names")


def _download(file: HubFile, advice: str) -> Path:
    try:
        return download(*file)
    except CheckpointError as error:
        url = f"https://huggingface.co/{file.repository}/resolve/{file.revision or 'main'}/{file.filename}"
        raise ModelError(
            f"a network for speakers cannot be downloaded ({error}). To use a local file, fetch {url} and {advice}"
        ) from error
