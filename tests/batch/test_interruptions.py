"""Real processes, killed while they work."""

import re
import signal
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address

import psutil
import pytest

from tests.cli.running import EXACT, contents, finish, start, wait_for
from tests.media import noise, speech, write_media
from whisperapp.options import Settings

COUNT = 12
needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Different clips under in/, and the outputs of a run that nothing disturbed under whole/."""
    folder, samples = tmp_path_factory.mktemp("season"), speech("long")
    for index in range(COUNT):
        (inner := folder / "in" / f"part{index % 2}").mkdir(parents=True, exist_ok=True)
        clip = samples[index * 64_000 :][:40_000]
        write_media(inner / f"{index // 4}.{'wav' if index % 4 < 2 else 'flac'}", clip + noise(2.5, 0.001))
    assert finish(start(folder, *command("whole")))[0] == 0
    assert len(set(contents(folder / "whole").values())) == 2 * COUNT
    return folder


def command(output):
    return ["in", *EXACT, "--batch-size", "2", "--add-language", "-f", "srt,txt", "-o", output]


def written(folder):
    return len(list(folder.rglob("*.srt")))


def test_a_run_that_is_killed_and_then_interrupted_ends_like_an_unbroken_one(folder):
    for stop, status in [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)]:
        before, process = written(folder / "broken"), start(folder, *command("broken"))
        wait_for(lambda: written(folder / "broken") > before, process)  # noqa: B023
        process.send_signal(stop)
        ended, _, messages = finish(process)
        assert ended == status
    assert messages.endswith("whisperapp: interrupted\n")
    assert "Traceback" not in messages
    assert written(folder / "broken") < COUNT
    status, _, messages = finish(start(folder, *command("broken")))
    assert (status, "--redo" in messages) == (0, True)
    assert contents(folder / "broken") == contents(folder / "whole")


@needs_ray
def test_two_ray_workers_give_the_same_text_though_they_are_killed(folder):
    process = start(folder, *command("ray"), "--ray", "--workers", "2")
    wait_for(lambda: written(folder / "ray") and len(workers(process)) == 2, process)
    family, (victim, survivor) = psutil.Process(process.pid).children(recursive=True), workers(process)
    addresses = {address for each in [psutil.Process(process.pid), *family] for address in addresses_of(each)}
    victim.kill()
    before = written(folder / "ray")
    wait_for(lambda: written(folder / "ray") > before, process)
    survivor.kill()  # Now only a replacement can finish the run.
    assert written(folder / "ray") < COUNT
    status, _, messages = finish(process)
    assert status == 0, messages
    texts = [
        {path: text for path, text in contents(folder / name).items() if path.suffix == ".txt"}
        for name in ("ray", "whole")
    ]
    assert texts[0] == texts[1]
    assert addresses
    assert all(ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses)
    assert not [line for line in map(command_line, family) if re.search(r"dashboard\.py", line)]
    psutil.wait_procs(family, timeout=30)
    assert not [line for line in map(command_line, family) if line]


def workers(process):
    family = psutil.Process(process.pid).children(recursive=True)
    return [each for each in family if command_line(each).startswith("ray::TranscriberActor")]


def command_line(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def addresses_of(process):
    with suppress(psutil.Error):
        return [end.ip for socket in process.net_connections() for end in (socket.laddr, socket.raddr) if end]
    return []


@needs_ray
@pytest.mark.parametrize(
    ("nodes", "count", "settings", "expected"),
    [
        ([{"CPU": 16}], None, {}, (1, 16, 0)),
        ([{"CPU": 16}, {"CPU": 8}, {}], None, {}, (2, 8, 0)),
        ([{"CPU": 16}], None, {"threads": 4}, (4, 4, 0)),
        ([{"CPU": 2}], 3, {}, (3, 0.666, 0)),
        ([{"CPU": 4}, {"CPU": 32, "GPU": 4}], None, {}, (4, 8, 1)),
        ([{"CPU": 8, "GPU": 1}], 2, {}, (2, 4, 0.5)),
        ([{"CPU": 8, "GPU": 2}], None, {"device": "cpu"}, (1, 8, 0)),
    ],
)
def test_workers_share_out_the_cluster(nodes, count, settings, expected):
    from whisperapp.batch.actors import layout

    count, resources = layout(nodes, count, Settings(**settings))
    assert (count, resources["num_cpus"], resources["num_gpus"]) == expected
