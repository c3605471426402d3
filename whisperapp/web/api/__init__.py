"""The HTTP routes: OpenAI's, the jobs', whisper-asr-webservice's, and those for operators."""
