"""The routes of durable jobs, on a real server with a real model."""

import json
import logging
import secrets
import stat

import httpx
import pytest

from tests.media import TEXTS, path_of, speech, wer, write_media
from tests.web.serving import PATIENCE, eventually, running
from whisperapp import Transcript
from whisperapp.subtitles.formats import FORMATS


def connect(server, owner=None):
    return httpx.Client(base_url=f"{server.url}/v1", headers={"X-Owner": owner} if owner else {}, timeout=PATIENCE)


@pytest.fixture
def client(server):
    with connect(server, secrets.token_hex(16)) as made:
        yield made


def create(client, file=None, name="talk.ogg", **fields):
    reply = client.post("/jobs", files={"file": (name, (file or path_of("short")).read_bytes())}, data=fields)
    assert reply.status_code == 200, reply.text
    return f"/jobs/{reply.json()['id']}"


def ended(client, job):
    return client.get(job, params={"wait": PATIENCE - 1}).json()


@pytest.fixture(scope="module")
def finished(server):
    with connect(server) as client:
        job = create(client, path_of("medium"), response_format="verbose_json")
        assert ended(client, job)["status"] == "done"
        return job


def test_a_finished_job_tells_its_progress_and_expiry(client, finished):
    job = client.get(finished).json()
    assert (job["name"], job["model"], job["language"], job["error"]) == ("talk.ogg", "tiny", "en", None)
    assert job["progress"]["done"] == job["progress"]["total"] == pytest.approx(len(speech("medium")) / 16_000, abs=0.1)
    assert job["expires_at"] - job["ended_at"] == pytest.approx(7 * 24 * 3600)


def test_the_result_comes_in_every_format_and_style(client, finished):
    transcript = Transcript.from_dict(client.get(f"{finished}/result?format=json").json())
    assert wer(TEXTS["medium"], transcript.text) < 0.2 and transcript.segments[0].words
    for format in FORMATS:
        assert client.get(f"{finished}/result", params={"format": format}).status_code == 200
    narrow = client.get(f"{finished}/result?format=srt&max_line_width=20&max_line_count=1").text
    assert narrow == transcript.render("srt", max_line_width=20, max_line_count=1) != transcript.render("srt")
    assert client.get(f"{finished}/result").json()["language"] == "english"  # As the job's response_format asked.
    assert client.get(f"{finished}/result?format=text").text == transcript.text + "\n"


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("format=pdf", "unknown format"),
        ("format=srt&max_line_width=0", "max_line_width"),
        ("format=srt&max_line_widht=9", "did you mean"),
        ("format=text&linger=1", "shapes subtitles"),
        ("format=diarized_json", "speakers"),
    ],
)
def test_a_bad_request_for_a_result_names_its_cause(client, finished, query, cause):
    reply = client.get(f"{finished}/result?{query}")
    assert reply.status_code == 400 and cause in reply.json()["error"]["message"]


def test_the_recording_comes_back_in_ranges_and_never_as_a_page(client):
    job = create(client, name="../<b>page</b>.html")
    reply = client.get(f"{job}/recording", headers={"Range": "bytes=10-19"})
    assert (reply.status_code, reply.content) == (206, path_of("short").read_bytes()[10:20])
    assert reply.headers["content-type"] == "application/octet-stream"


def test_only_its_owner_lists_or_reaches_a_job(server, client, finished):
    first, second = create(client), create(client)
    page = client.get("/jobs?limit=1").json()
    rest = client.get("/jobs", params={"after": page["data"][0]["id"]}).json()
    assert [f"/jobs/{job['id']}" for job in page["data"] + rest["data"]] == [second, first]
    assert (page["has_more"], rest["has_more"]) == (True, False)
    with connect(server, "another-owner-altogether") as other, connect(server) as nobody:
        assert other.get("/jobs").json()["data"] == []
        assert nobody.get("/jobs").json()["error"]["code"] == "owner_required"
        assert nobody.get("/jobs", headers={"X-Owner": "ada"}).status_code == 400
        routes = [("GET", ""), ("GET", "/result"), ("GET", "/segments"), ("GET", "/recording")]
        for verb, route in [*routes, ("POST", "/cancel"), ("DELETE", "")]:
            assert {each.request(verb, first + route).status_code for each in (other, nobody)} == {404}
    assert ended(client, first)["status"] == ended(client, second)["status"] == "done"


def test_a_running_job_shows_segments_lets_a_clip_pass_and_can_be_cancelled(client, lecture, streams):
    job = create(client, lecture)
    eventually(lambda: client.get(job).json()["segment_count"] > 1)
    assert ended(client, create(client))["status"] == "done"
    assert client.get(f"{job}/result").json()["error"]["code"] == "job_running"
    assert client.post(f"{job}/cancel").json()["status"] == "cancelled"
    eventually(lambda: streams[0].finished)
    segments = client.get(f"{job}/segments").json()["data"]
    assert "library" in segments[0]["text"] and [each["id"] for each in segments] == list(range(len(segments)))
    assert client.get(f"{job}/segments?skip=1").json()["data"] == segments[1:]
    assert client.get(f"{job}/result?format=json&partial=true").json()["segments"] == segments
    client.delete(job)


def test_what_is_no_recording_is_refused_at_once_and_leaves_nothing(client, server):
    before = server.service.jobs.stored_bytes()
    reply = client.post("/jobs", files={"file": ("notes.wav", b"not a recording" * 20)})
    assert reply.json()["error"]["message"].startswith("notes.wav is not an audio or video file")
    assert server.service.jobs.stored_bytes() == before


def test_a_job_that_cannot_be_done_fails_with_its_reason(client):
    job = create(client, start="100")
    assert "past the end of talk.ogg" in ended(client, job)["error"]
    assert client.get(f"{job}/result").json()["error"]["code"] == "job_failed"


def test_a_cut_recording_warns_in_the_job_and_its_results(client, tmp_path):
    cut = write_media(tmp_path / "cut.wav", speech("medium"))
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 3])
    job = create(client, cut)
    [warning] = ended(client, job)["warnings"]
    assert warning in json.loads(client.get(f"{job}/result?format=srt").headers["x-warnings"])


def test_storage_is_private_and_deleting_leaves_no_trace(tmp_path, caplog):
    caplog.set_level(logging.INFO, "whisperapp.web")
    with running(model="tiny", data_dir=str(tmp_path)) as server, connect(server) as client:
        assert client.post("/audio/transcriptions", files={"file": path_of("thanks").read_bytes()}).is_success
        assert client.get("/jobs/job_0").status_code == 404
        assert not (tmp_path / "jobs").exists()  # A direct request stores nothing.
        job = create(client, name="secret-name.ogg", prompt="Secret prompt.")
        ended(client, job)

        def stored():
            return b"".join(path.read_bytes() for path in (tmp_path / "jobs").rglob("*") if path.is_file())

        assert b"station" in stored() and b"OggS" in stored()
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (tmp_path / "jobs").glob("**/*")} == {0}
        assert stat.S_IMODE((tmp_path / "jobs").stat().st_mode) == 0o700
        assert client.delete(job).json()["deleted"] and client.get(job).status_code == 404
        assert not any(word in stored() for word in (b"station", b"OggS", b"ecret"))
        eventually(lambda: "job id=" in caplog.text)
        metrics = httpx.get(f"{server.url}/metrics").text
    for kind in ("direct", "job"):
        assert sum(record.getMessage().startswith(f"{kind} id=") for record in caplog.records) == 1
        assert f'whisperapp_transcriptions_total{{kind="{kind}",outcome="done"}} 1.0' in metrics
    ours = "".join(record.getMessage() for record in caplog.records if record.name.startswith("whisperapp"))
    assert not any(word in ours + metrics for word in ("station", "ecret", job.removeprefix("/jobs/")))
