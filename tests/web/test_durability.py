"""What becomes of jobs when servers die, share a folder or run out of room."""

import errno
import io
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import time
import wave
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from tests.media import TEXTS, path_of, speech, wer, write_media
from tests.web.serving import OWNER, PATIENCE, crash, eventually, reaches
from whisperapp import Options, OutputError, Segment, Transcript
from whisperapp.transcript import Progress
from whisperapp.web import pool
from whisperapp.web.jobs import claims, dispatcher, run, store
from whisperapp.web.refusals import Refusal
from whisperapp.web.service import Service
from whisperapp.web.settings import KEY_VARIABLE


class FakeStream:
    """Says the number of each second, in windows of ten. It hears nothing past `model.until`."""

    def __init__(self, model, file, start=0, **options):
        with wave.open(file) as sound:
            self.total = sound.getnframes() // sound.getframerate()
        self.model, self.done, self.segments = model, int(start), []
        self.language, self.warnings = "en", [f"began at {self.done}"]
        self.is_stuck = file.name in model.stuck
        model.started.append((file.name, self.done, options))

    finished = property(lambda self: self.done == self.total)
    progress = property(lambda self: Progress(self.done, self.total))

    def poll(self, timeout):
        end = min(self.done + 10, self.total)
        time.sleep(min(timeout, 0.005))
        if self.is_stuck or end > self.model.until:
            return []
        new, self.done = [Segment(second, second + 1, f" {second}") for second in range(self.done, end)], end
        self.segments += new
        return new

    def transcript(self):
        return Transcript(self.segments, "en", self.total, warnings=self.warnings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


@pytest.fixture
def model(monkeypatch):
    fake = SimpleNamespace(until=float("inf"), stuck=set(), started=[], model="tiny", device="cpu", close=lambda: None)
    fake.stream = lambda file, **options: FakeStream(fake, file, **options)
    monkeypatch.setattr(pool, "Transcriber", lambda **_: fake)
    monkeypatch.setattr(pool, "memory_needed", lambda _: 0)
    monkeypatch.setattr(dispatcher, "LOOK_SECONDS", 0.02)
    monkeypatch.setattr(dispatcher, "SWEEP_SECONDS", 0.1)
    monkeypatch.setattr(claims, "STEADY_SECONDS", 0)
    monkeypatch.setattr(run, "RETRY_SECONDS", 0.02)
    return fake


def add(service, seconds, name="talk.wav", **given):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 1000, 0, "NONE", ""))
        sound.writeframes(bytes(1000 * seconds))
    return service.jobs.create(file, name, owner=OWNER, **given).id


def is_whole(service, id, seconds):
    reaches(service, id, status="done")
    return service.jobs.transcript(id, OWNER).text.split() == [str(second) for second in range(seconds)]


@pytest.mark.parametrize("stop", [crash, Service.close])
def test_a_job_goes_on_from_its_last_checkpoint_with_its_language_and_warnings(start, model, stop):
    model.until, service = 30, start()
    id = add(service, 50, options={"prefix": "So", "beam_size": 2})
    reaches(service, id, done=30, segment_count=30)
    stop(service)
    model.until, service = 50, start()
    assert is_whole(service, id, 50)
    [(_, second, options)] = model.started[1:]
    assert (second, Options.parse(**options).changed()) == (30, {"language": ("en",), "track": 0, "beam_size": 2})
    transcript = service.jobs.transcript(id, OWNER)
    assert [segment.id for segment in transcript.segments] == list(range(50))
    assert (transcript.options, transcript.warnings) == (
        {"prefix": "So", "beam_size": 2},
        ["began at 0", "began at 30"],
    )


@pytest.mark.parametrize("seed", range(2))
def test_with_crashes_at_random_no_word_is_lost_or_doubled(start, model, seed, monkeypatch):
    monkeypatch.setattr(claims, "STEADY_SECONDS", PATIENCE)  # None of these servers lives long enough to blame a job.
    chance, lengths = random.Random(seed), {}
    for _ in range(8):
        service = start()
        for seconds in chance.choices(range(1, 200), k=3):
            lengths[add(service, seconds)] = seconds
        time.sleep(chance.random() / 20)
        crash(service)
    monkeypatch.setattr(claims, "STEADY_SECONDS", 0)
    service = start()
    assert all(is_whole(service, id, seconds) for id, seconds in lengths.items())


def test_a_job_that_kills_the_server_three_times_fails_and_takes_no_other_with_it(start, model):
    model.stuck, service = {"poison", "bystander"}, start()
    ids = {name: add(service, 20, name) for name in ("poison", "bystander")}
    for running in (2, 2, 1):  # As suspects they run one at a time.
        eventually(lambda: service.jobs.count("running") == running and len(model.started) == running)  # noqa: B023
        model.started.clear()
        crash(service)
        service = start()
    reaches(service, ids["poison"], status="failed")
    assert "kept dying" in service.jobs.get(ids["poison"], OWNER).error
    service.close()
    model.stuck = set()
    assert is_whole(start(), ids["bystander"], 20)


@pytest.mark.parametrize(("crashes", "status"), [(5, "done"), (6, "failed")])
def test_a_job_that_never_ran_alone_is_blamed_only_after_six_crashes(start, model, crashes, status):
    model.stuck, service = {"suspect", "neighbour"}, start()
    id = add(service, 20, "suspect")
    for _ in range(crashes):
        neighbour = add(service, 20, "neighbour")
        reaches(service, neighbour, status="running")  # The older job was started before it.
        crash(service)
        service = start()
        reaches(service, add(service, 5), status="done")  # By now, the dead server's jobs are recovered.
        service.jobs.delete(neighbour, OWNER)
    service.close()
    model.stuck = set()
    reaches(start(), id, status=status)


def test_crashes_do_not_count_against_a_job_that_gets_further_nor_do_orderly_stops(start, model):
    model.until, service = 0, start()
    id = add(service, 100)
    for stop in [crash] * 4 + [Service.close] * 4:
        model.until += 10 * (stop is crash)
        reaches(service, id, status="running", done=model.until)
        stop(service)
        service = start()
    model.until = 100
    assert is_whole(service, id, 100)


def test_two_servers_share_a_folder_and_run_each_job_once(start, model):
    model.until, services = 10, [start(), start()]
    ids = [add(services[index % 2], 70, str(index)) for index in range(12)]
    eventually(lambda: len(model.started) == 12)  # More than one server runs at once.
    model.until = 70
    assert all(is_whole(services[0], id, 70) for id in ids) and len(model.started) == 12


def test_a_server_takes_over_from_one_that_dies_if_it_has_the_model(start, model):
    model.until, first = 10, start()
    id = add(first, 30)
    reaches(first, id, done=10)
    other = start(model="base", models=("base",))
    crash(first)
    reaches(other, id, status="queued", warnings=["began at 0", "it waits for a server that has the model tiny"])
    model.until = 30
    assert is_whole(start(), id, 30)


def test_owners_take_turns_and_a_clip_never_waits_for_long_jobs(start, model, monkeypatch):
    monkeypatch.setattr(claims, "MAX_LONG_JOBS", 2)
    model.stuck, service = {"long"}, start()
    ids = [add(service, 100, "long") for _ in range(3)]
    assert is_whole(service, add(service, 5), 5)
    theirs = service.jobs.create(service.jobs.recording(ids[0], OWNER), "theirs", owner="another owner")
    service.jobs.cancel(ids[0], OWNER)
    eventually(lambda: service.jobs.get(theirs.id, "another owner").has_ended and len(model.started) == 5)
    assert [name for name, *_ in model.started[3:]] == ["theirs", "long"]


def test_jobs_expire_with_their_recordings_and_strays_are_cleared(start, model, tmp_path):
    service = start(keep_days=1e-6)
    id = add(service, 5)
    (tmp_path / "jobs/recordings/job_stray").touch()
    eventually(lambda: not os.listdir(tmp_path / "jobs/recordings") and service.jobs.stored_bytes() == 0)
    with pytest.raises(Refusal, match="expired"):
        service.jobs.get(id, OWNER)


def test_the_quota_refuses_until_a_job_is_deleted(start, model):
    service = start(max_stored_mb=1)
    id = add(service, 600)
    with pytest.raises(Refusal, match="quota of 1 MB") as caught:
        add(service, 600)
    assert caught.value.status_code == 507
    service.jobs.delete(id, OWNER)
    assert add(service, 600)


def test_a_full_disk_refuses_new_jobs_and_only_delays_accepted_ones(start, model, monkeypatch, tmp_path):
    def fill(source, target, _):
        target.write(source.read(100))
        raise OSError(errno.ENOSPC, "No space left on device")

    model.until, service = 10, start()
    id = add(service, 300)
    reaches(service, id, done=10)
    for place, name, full in [(shutil, "copyfileobj", fill), (store, "RESERVE", 2**62)]:
        with monkeypatch.context() as patch, pytest.raises((Refusal, OSError)) as caught:
            patch.setattr(place, name, full)
            add(service, 5)
        assert Refusal.of(caught.value).code == "disk_full" and os.listdir(tmp_path / "jobs/recordings") == [id]
    refused, finish = [], claims.Claims.finish
    monkeypatch.setattr(claims.Claims, "finish", lambda *given: refused.append(1) or finish(*given))
    service._database.read("PRAGMA max_page_count = 1")  # SQLite's own full disk: the file cannot grow.
    model.until = 300
    eventually(lambda: len(refused) > 1)
    assert service.jobs.get(id, OWNER).status == "running"
    service._database.read("PRAGMA max_page_count = 1000000")
    assert is_whole(service, id, 300)


@pytest.mark.parametrize("seed", range(20))
def test_a_checkpoint_lies_inside_no_segment_of_any_channel(seed):
    chance = np.random.default_rng(seed)
    channels = [np.sort(chance.uniform(0, 60, 10)).reshape(-1, 2) for _ in range(2)]
    segments = [Segment(start, end, "") for spans in channels for start, end in spans]
    latest = chance.uniform(0, 60)
    clean = [
        time
        for time in [latest, *(segment.start for segment in segments)]
        if time <= latest and not any(each.start + run.TOLERANCE < time < each.end - run.TOLERANCE for each in segments)
    ]
    assert run.clean_cut(segments, latest) == max(clean)


def test_a_database_of_version_1_opens_and_its_unfinished_job_goes_on(start, tmp_path):
    (tmp_path / "jobs/recordings").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("jobs-version-1.sqlite3"), tmp_path / "jobs/jobs.sqlite3")
    shutil.copy(path_of("long"), tmp_path / "jobs/recordings/job_long")
    service = start()
    assert [job.id for job in service.jobs.list(OWNER)] == ["job_long", "job_short"]
    assert service.jobs.transcript("job_short", OWNER).text == TEXTS["short"]
    before = service.jobs.segments("job_long", OWNER)
    reaches(service, "job_long", status="done")
    transcript = service.jobs.transcript("job_long", OWNER)
    assert before and transcript.segments[: len(before)] == before and wer(TEXTS["long"], transcript.text) < 0.2


@pytest.mark.parametrize("cause", ["newer whisperapp", "not a database"])
def test_a_database_that_cannot_be_used_is_reported_and_left_alone(start, tmp_path, cause):
    (file := tmp_path / "jobs/jobs.sqlite3").parent.mkdir()
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 2")
    if cause == "not a database":
        file.write_bytes(b"something else" * 100)
    before = file.read_bytes()
    with pytest.raises(OutputError, match=cause):
        start()
    assert file.read_bytes() == before


def test_a_real_job_survives_sigkill(start, tmp_path):
    talk = write_media(tmp_path / "talk.wav", np.tile(speech("long"), 4))
    command = [sys.executable, "-m", "whisperapp", "serve", "--model", "tiny", "--port", "0", "--data-dir", tmp_path]
    command += ["--batch-size", "1", "--threads", "1"]  # In one batch, all its windows would end together.
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {KEY_VARIABLE: ""}) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+/v1", line)))
            with httpx.Client(base_url=address, headers={"X-Owner": OWNER}, timeout=PATIENCE) as client:
                id = client.post("/jobs", files={"file": talk.read_bytes()}).json()["id"]
                eventually(lambda: client.get(f"/jobs/{id}").json()["segment_count"])
        finally:
            process.kill()
    service = start()
    job = service.jobs.get(id, OWNER)
    assert 0 < job.done < job.total
    reaches(service, id, status="done")
    words = service.jobs.transcript(id, OWNER).text.lower()
    assert wer(" ".join([TEXTS["long"]] * 4), words) < 0.2
    assert len(words.split()) == pytest.approx(4 * len(TEXTS["long"].split()), abs=20)  # A window holds about 80.
