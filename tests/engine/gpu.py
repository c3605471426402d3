"""The model for the tests that need a GPU. A machine with no network can name a folder instead."""

import os

MODEL = os.environ.get("WHISPERAPP_TEST_MODEL", "tiny")
