"""One recording's way from windows to checked, timed segments. It knows nothing of batches, slots or devices."""
