"""Run the sample through the command, into every format, and through the server. This needs no test tools."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

SAMPLE = Path(__file__).parents[2] / "samples" / "hello.ogg"
WORDS = "everything is working"
COMMAND = [sys.executable, "-m", "whisperapp"]


def through_the_command(folder: Path) -> None:
    subprocess.run([*COMMAND, SAMPLE, "--model", "tiny", "-f", "all", "-o", folder], check=True)
    [stored] = folder.glob("*.json")
    assert WORDS in json.loads(stored.read_bytes())["text"]
    refusal = subprocess.run([*COMMAND, SAMPLE, "--threads"], capture_output=True, text=True).stderr
    assert "--threads" in refusal and "Traceback" not in refusal, refusal


def through_the_server(folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [*COMMAND, "serve", "--model", "tiny", "--port", str(port), "--data-dir", folder]
    with subprocess.Popen(command) as server, httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
        try:
            while not is_up(client):
                assert server.poll() is None, "the server has ended"
                time.sleep(0.5)
            reply = client.post("/v1/audio/transcriptions", files={"file": SAMPLE.read_bytes()})
            assert WORDS in reply.raise_for_status().json()["text"]
        finally:
            server.terminate()


def is_up(client: httpx.Client) -> bool:
    try:
        return bool(client.get("/").raise_for_status())
    except httpx.ConnectError:
        return False


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        os.environ["XDG_STATE_HOME"] = temporary
        through_the_command(Path(temporary, "outputs"))
        through_the_server(Path(temporary, "server"))
    print("The sample came through the command and the server.")
