"""From a batch of windows to checked segments."""
