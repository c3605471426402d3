"""Runs the model on batches of windows. It knows nothing of recordings, text or checks."""
