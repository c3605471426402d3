"""What the tests of the CUDA path share."""

import os

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

MODEL = os.environ.get("WHISPERAPP_TEST_MODEL", "tiny")  # A machine with no network can name a folder.


class Devices(TorchDispatchMode):
    """Notes which devices each operation touches."""

    def __init__(self):
        super().__init__()
        self.seen, self.mixing = set(), set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.note(str(operation), (args, kwargs, result))
        return result

    def note(self, name, values):
        devices = {each.device.type for each in tree_leaves(values) if torch.is_tensor(each)}
        self.seen |= devices
        if len(devices) > 1:
            self.mixing.add(name)
