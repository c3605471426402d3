"""From 16 kHz blocks to windows of up to 30 s, cut in pauses."""
