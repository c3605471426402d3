"""Merge a LoRA adapter, as PEFT saves it, into the tensors of its base model."""

import math
import re
from collections import defaultdict
from functools import partial
from typing import Any

import regex
import torch
from torch import Tensor

from .errors import CheckpointError
from .weights import EMBEDDING, OUTPUT, LazyTensor, Tensors

_MERGE_IT = "merge it with PEFT's merge_and_unload(), and load what save_pretrained() then writes"
# Others, such as PiSSA, also change the base model, and the adapter does not hold that change.
_PLAIN_INITIALISATIONS = (True, False, "gaussian", "eva", "orthogonal")
_VARIANTS = "alora_invocation_tokens arrow_config kasa_config layer_replication target_parameters use_bdlora use_qalora"
_FACTOR = re.compile(r"(.+)\.lora_(A|B|embedding_A|embedding_B|magnitude_vector)(?:\.weight)?")


class Adapter:
    def __init__(self, config: dict[str, Any], model: str) -> None:
        self._config, self._model = config, model
        if config.get("peft_type") != "LORA":
            raise self._unsupported(str(config.get("peft_type")))
        if (initialisation := config.get("init_lora_weights", True)) not in _PLAIN_INITIALISATIONS:
            raise self._unsupported(f"init_lora_weights={initialisation}")
        if variant := next(filter(config.get, _VARIANTS.split()), None):
            raise self._unsupported(variant)

    def merged(self, base: Tensors, own: Tensors) -> Tensors:
        """Every tensor of the adapter is used, or refused. Each layer is merged when it is read."""
        tensors = {OUTPUT: base[EMBEDDING]} | base  # An adapter may change one side of the tied embedding alone.
        factors: defaultdict[str, Tensors] = defaultdict(dict)
        for saved_name, tensor in own.items():
            name = saved_name.removeprefix("base_model.model.")
            if factor := _FACTOR.fullmatch(name):
                factors[factor[1]][factor[2]] = tensor
                continue
            if ".modules_to_save." in name or ".original_module." in name:
                continue  # Copies of a bias that is also saved under its plain name.
            # A whole tensor, as from `modules_to_save` or `bias`.
            name = name.removeprefix("model.").replace(".base_layer.", ".")
            if name not in tensors:
                raise self._unsupported(name)
            if tensor.shape != tensors[name].shape:
                raise self._misfit(name)
            tensors[name] = tensor
        for layer, parts in factors.items():
            name = f"{layer.removeprefix('model.')}.weight"
            if name not in tensors or not _fit(tensors[name].shape, parts):
                raise self._misfit(name)
            rank = parts["A" if "A" in parts else "embedding_A"].shape[0]
            merge = partial(_merge, tensors[name], parts, self._scale(layer, rank))
            tensors[name] = LazyTensor(tensors[name].shape, merge)
        if tensors[OUTPUT] is tensors[EMBEDDING]:
            del tensors[OUTPUT]
        return tensors

    def _scale(self, layer: str, rank: int) -> float:
        try:
            patterns = dict(self._config.get("alpha_pattern") or {})
            alphas = (alpha for key, alpha in patterns.items() if regex.fullmatch(rf"(.*\.)?({key})", layer, timeout=1))
            alpha = float(next(alphas, self._config.get("lora_alpha", 8)))
        except (ValueError, TypeError, TimeoutError, regex.error) as error:
            raise CheckpointError(f"the adapter_config.json of model {self._model!r} is damaged: {error}") from error
        return alpha / (math.sqrt(rank) if self._config.get("use_rslora") else rank)

    def _unsupported(self, feature: str) -> CheckpointError:
        return CheckpointError(f"the adapter of model {self._model!r} is not plain LoRA ({feature}): {_MERGE_IT}")

    def _misfit(self, name: str) -> CheckpointError:
        return CheckpointError(f"the adapter of model {self._model!r} does not fit {name} of its base model")


def _fit(shape: tuple[int, ...], parts: Tensors) -> bool:
    """Whether the factors' product has the weight's shape. An embedding's product is stored transposed."""
    shapes = {name.removeprefix("embedding_"): part.shape for name, part in parts.items()}
    rows, *columns = shape[::-1] if "embedding_A" in parts else shape
    rank = shapes.get("A", ())[:1]
    return (
        rank > (0,)
        and shapes["A"] == (*rank, *columns)
        and shapes.get("B") == (rows, *rank, *[1] * (len(columns) - 1))
        and math.prod(shapes.get("magnitude_vector", [rows])) == rows
    )


def _merge(base: LazyTensor, parts: Tensors, scale: float) -> Tensor:
    """In float32, because a small update would be lost in the rounding of half-precision weights."""
    factors = {name.removeprefix("embedding_"): part.read().float() for name, part in parts.items()}
    transposed, weight = "embedding_A" in parts, base.read().float()
    rows = weight.T if transposed else weight.flatten(1)
    rows = torch.addmm(rows, factors["B"].flatten(1), factors["A"].flatten(1), alpha=scale)
    if "magnitude_vector" in factors:  # DoRA learns each row's length apart from its direction.
        rows *= factors["magnitude_vector"].reshape(-1, 1) / rows.norm(dim=1, keepdim=True)
    return (rows.T if transposed else rows).reshape(base.shape).contiguous()
