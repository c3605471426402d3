"""Realtime transcription over OpenAI's WebSocket protocol."""
