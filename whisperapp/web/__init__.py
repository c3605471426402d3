"""One server: the page at `/` and an OpenAI-compatible API at `/v1`."""
