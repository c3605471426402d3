"""Measurements of speed, accuracy and memory. Each is run as `python -m benchmarks.NAME`."""
