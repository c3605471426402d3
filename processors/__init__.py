"""Logits processors: stateless tensor operations on fixed shapes, and the chain that orders them."""

from .chain import Chain
from .history import History, Processor
from .vocabulary import Vocabulary

__all__ = ["Chain", "History", "Processor", "Vocabulary"]
