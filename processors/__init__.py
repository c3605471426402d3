"""Logits processors: stateless tensor operations on fixed shapes, and the chain that orders them."""
