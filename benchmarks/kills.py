"""Kill a server at random while it takes and runs jobs. Does each job end once, with no word lost or doubled?

Each transcript is compared with that of an unbroken run. Batches round differently, and a resumed job may cut its
later windows elsewhere, so single words differ anywhere. A fault in resuming would show at the seams.
"""

import argparse
import random
import re
import sqlite3
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

import httpx
import jiwer

from whisperapp import Transcriber, Transcript
from whisperapp.web.monitor import ID_SHOWN

from . import runs
from .corpus import Item, read_manifest
from .scoring import error_rate
from .serving import print_measures, server

HEADERS = {"X-Owner": "the-benchmark-of-kills"}
SEAM_SECONDS = 1.5  # On either side of a time from which a job was resumed.


class Run:
    def __init__(self, items: list[Item], model: str, threads: int, folder: str) -> None:
        self.unsent, self.model, self.threads, self.folder = items[::-1], model, threads, folder
        self.accepted: dict[str, Item] = {}
        self.seams: defaultdict[str, set[float]] = defaultdict(set)
        self.ends: defaultdict[str, set[float]] = defaultdict(set)
        self.log: list[str] = []
        self.interrupted = 0

    def live_and_die(self, jobs: int, chance: random.Random) -> None:
        """One kill in three comes during the uploads or while the model loads. The others come when the long job is
        at a random point, so that there are seams on a machine of any speed."""
        is_early, sent = chance.random() < 1 / 3, len(self.accepted)
        with server(self.model, self.threads, self.folder) as served:
            killer = Timer(chance.random() * (1 if is_early else 0.2), served.process.kill)
            with httpx.Client(base_url=served.address, headers=HEADERS, timeout=600) as client:
                if is_early:
                    killer.start()
                with suppress(httpx.TransportError):
                    self._send(client, jobs)
                if not is_early:
                    id, item = max(list(self.accepted.items())[sent:], key=lambda pair: pair[1].seconds)
                    point = chance.uniform(0, 0.8) * item.seconds
                    while (job := client.get(f"/jobs/{id}").json())["progress"]["done"] < point and not job["ended_at"]:
                        time.sleep(0.05)
                    killer.start()
                killer.join()
        self.log += served.log
        self._inspect()

    def finish(self) -> tuple[list[dict], dict[str, Transcript]]:
        with (
            server(self.model, self.threads, self.folder) as served,
            httpx.Client(base_url=served.address, headers=HEADERS, timeout=600) as client,
        ):
            self._send(client, len(self.unsent))
            jobs = [client.get(f"/jobs/{id}?wait=590").raise_for_status().json() for id in self.accepted]
            results = {id: client.get(f"/jobs/{id}/result?format=json&partial=true").json() for id in self.accepted}
        self.log += served.log
        self._inspect()
        return jobs, {id: Transcript.from_dict(result) for id, result in results.items()}

    def _send(self, client: httpx.Client, count: int) -> None:
        for _ in range(min(count, len(self.unsent))):
            reply = client.post("/jobs", files={"file": self.unsent[-1].audio.read_bytes()}).raise_for_status()
            self.accepted[reply.json()["id"]] = self.unsent.pop()

    def _inspect(self) -> None:
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(Path(self.folder, "jobs/jobs.sqlite3"))) as stored,
        ):
            for id, status, done, ended_at in stored.execute("SELECT id, status, done, ended_at FROM jobs"):
                self.interrupted += status == "running"
                if ended_at:
                    self.ends[id].add(ended_at)
                elif done:
                    self.seams[id].add(done)


def faults(unbroken: Transcript, broken: Transcript) -> list[tuple[str, float, list[str]]]:
    """Each run of words that only one of the two has: its kind, its time and its words."""
    words = [[word for segment in each.segments for word in segment.words] for each in (unbroken, broken)]
    spelled = [[re.sub(r"\W", "", word.word.lower()) or "-" for word in each] for each in words]
    found = []
    for chunk in jiwer.process_words(" ".join(spelled[0]), " ".join(spelled[1])).alignments[0]:
        if chunk.type == "delete":
            found.append(
                ("lost", words[0][chunk.ref_start_idx].start, spelled[0][chunk.ref_start_idx : chunk.ref_end_idx])
            )
        if chunk.type == "insert":
            found.append(
                ("added", words[1][chunk.hyp_start_idx].start, spelled[1][chunk.hyp_start_idx : chunk.hyp_end_idx])
            )
    return found


def report(run: Run, jobs: list[dict], results: dict[str, Transcript], unbroken: dict[Path, Transcript]) -> bool:
    logged = Counter(found[1] for line in run.log if (found := re.search(r"job id=(\S+) outcome", line)))
    twice = sum(len(run.ends[id]) != 1 or logged[id[:ID_SHOWN]] > 1 for id in run.accepted)
    done = {job["id"]: run.accepted[job["id"]] for job in jobs if job["status"] == "done"}
    found = {id: faults(unbroken[item.audio], results[id]) for id, item in done.items()}
    at_seams = [
        fault
        for id in found
        for fault in found[id]
        if any(abs(fault[1] - seam) < SEAM_SECONDS for seam in run.seams[id])
    ]
    everywhere = [fault for each in found.values() for fault in each]
    items = list(done.values())
    references, languages = [item.text for item in items], [item.language for item in items]
    texts = [results[id].text for id in done], [unbroken[item.audio].text for item in items]
    print_measures(
        {
            "Jobs accepted, done, not ended exactly once": f"{len(jobs)}, {len(done)}, {twice}",
            "Running jobs hit by a kill; seams": f"{run.interrupted}; {sum(map(len, run.seams.values()))}",
            "Words lost or added at seams": sum(len(words) for *_, words in at_seams),
            "Longest run of words lost or added anywhere": max((len(words) for *_, words in everywhere), default=0),
            "Transcripts identical to the unbroken run's": sum(map(str.__eq__, *texts, strict=True)),
            "WER %, with kills and unbroken": "{:.2f}, {:.2f}".format(
                *(error_rate(references, each, languages) for each in texts)
            ),
        }
    )
    for kind, second, words in at_seams:
        print(f"{kind} at {second:.1f} s: {' '.join(words):.80}")
    for job in jobs:
        if job["id"] not in done:
            print(f"{job['status']} at {job['progress']['done']:.1f} s: {job['error']}")
    return len(done) == len(jobs) and not twice and any(run.seams.values()) and not at_seams


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("short", type=Path, help="manifest of clips")
    parser.add_argument("long", type=Path, help="manifest of recordings of some minutes; one is sent before each kill")
    parser.add_argument("--model", default="tiny")
    parser.add_argument("--threads", type=int, default=runs.cores())
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    runs.set_environment(given.threads)
    chance, short, long = random.Random(given.seed), read_manifest(given.short), read_manifest(given.long)
    share = given.jobs // given.kills
    items = [chance.choice(short if index % share else long) for index in range(given.jobs)]
    with TemporaryDirectory() as folder:
        run = Run(items, given.model, given.threads, folder)
        for _ in range(given.kills):
            run.live_and_die(share, chance)
        jobs, results = run.finish()
    paths = list({item.audio for item in items})
    with Transcriber(given.model, threads=given.threads) as transcriber:
        unbroken = dict(zip(paths, transcriber.transcribe_many(paths, word_timestamps=True), strict=True))
    print(f"{given.model}, threads: {given.threads}, kills: {given.kills}, seed: {given.seed}\n")
    sys.exit(0 if report(run, jobs, results, unbroken) else 1)


if __name__ == "__main__":
    main()
