"""From a file, bytes or an array to 16 kHz blocks on the recording's clock, and from those to log-mel features."""

RATE = 16_000
BLOCK_SECONDS = 5
