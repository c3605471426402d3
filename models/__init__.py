"""The networks, their checkpoints and caches, and the operations that they run on."""
