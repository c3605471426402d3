"""The scheduler on a fake runner, whose searches take as many steps as their prompts say."""

import subprocess
import sys
from random import Random

import pytest

from whisperapp import ModelError
from whisperapp.engine.scheduler import PATIENCE, Scheduler
from whisperapp.engine.sequence import Attend, Classify, Generate, Sequence
from whisperapp.engine.waiting import WaitingQueue


class FakeRunner:
    """A sequence's samples stand for its name. Results name the sequence whose audio the slot held."""

    def __init__(self):
        self.encoded, self.steps, self.most_slots, self.poisoned = [], [], 1000, set()
        self.pauses, self.groups = 0, []

    def resize(self, slots):
        self.size, self.audio, self.searches = slots, {}, {}
        return range(slots, slots + 4)

    def encode(self, sequences):
        assert max(sequences) < self.size
        if self.size > self.most_slots:
            raise MemoryError
        yield from [None] * self.pauses
        self.audio |= {slot: each.samples for slot, each in sequences.items()}
        self.groups.append(len(sequences))
        self.encoded += [each.samples for each in sequences.values()]

    def classify(self, slots):
        return {slot: lambda name=self.audio[slot]: name for slot in slots}

    attend = classify

    def begin(self, work, rows):
        self.searches |= {slot: [each.prompt[0], rows[slot], each.key] for slot, each in work.items()}
        used = [row for _, rows, _ in self.searches.values() for row in rows]
        assert len(set(used)) == len(used)
        assert all(len(rows[slot]) == each.width for slot, each in work.items())

    def step(self, slots):
        assert len({self.searches[slot][2] for slot in slots}) == 1
        self.steps.append([self.audio[slot] for slot in slots])
        if self.poisoned.intersection(self.steps[-1]):
            raise SystemExit
        for slot in slots:
            self.searches[slot][0] -= 1
        return self.classify([slot for slot in slots if not self.searches[slot][0]])

    def stop(self, slot):
        self.searches.pop(slot, None)


class Bench:
    def __init__(self, slots, **more):
        self.runner, self.waiting, self.results = FakeRunner(), WaitingQueue(), {}
        self.scheduler = Scheduler(self.runner, self.waiting, slots, **more)

    def add(self, name, *work, caller=None, **more):
        """A sequence that asks for each piece of work in turn, and is then released."""
        sequence, rest = Sequence(name, None, caller or name, **more), iter(work)

        def reply(result):
            try:
                self.results.setdefault(name, []).append(result())
                sequence.work = next(rest, None)
            except BaseException as error:
                self.results[name] = error
            sequence.is_released |= sequence.work is None

        sequence.work, sequence.reply = next(rest), reply
        self.waiting.put(sequence)
        return sequence

    def run(self, steps=100_000):
        return all(self.scheduler.step() for _ in range(steps))


def search(steps, width=1, temperature=0):
    return Generate(None, [steps], [], temperature, width)


def test_it_needs_no_torch():
    code = "import sys, whisperapp.engine.scheduler; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_finished_window_leaves_at_once_and_a_waiting_one_takes_its_slot():
    bench = Bench(2)
    for name, steps in {"a": 1, "b": 3, "c": 2}.items():
        bench.add(name, search(steps))
    bench.run()
    assert bench.runner.steps == [["a", "b"], ["b", "c"], ["b", "c"]]


def test_windows_that_come_one_by_one_wait_a_while_for_a_group_but_a_new_caller_does_not():
    bench = Bench(16, group=4)
    bench.add("first", search(100), caller="long")
    bench.run(3)
    for index in range(5):
        bench.add(index, search(100), caller="long")
        bench.run(1)
    bench.add("other", search(100))
    bench.run(3)
    assert bench.runner.groups == [1, 4, 1] and bench.runner.encoded[-1] == "other"
    bench.run(PATIENCE)
    assert bench.runner.encoded[-1] == 4


def test_a_retry_reuses_the_encoded_audio():
    bench = Bench(1)
    bench.add("a", Classify(), search(2), search(2, 3, 0.5), Attend([], 1))
    bench.run()
    assert (bench.runner.encoded, bench.results) == (["a"], {"a": ["a"] * 4})


def test_callers_take_turns_and_each_ones_earliest_window_goes_first():
    bench = Bench(1)
    for name in ("a3", "a1", "a2", "b1", "b2"):
        bench.add(name, search(1), caller=name[0], order=(int(name[1]),))
    bench.run()
    assert bench.runner.encoded == ["a1", "b1", "a2", "b2", "a3"]


def test_a_clip_gets_the_reserved_slot_and_a_long_call_waits_until_it_is_done():
    bench = Bench(3, reserved=1)
    for index, steps in enumerate([5, 50, 1, 1]):
        bench.add(index, search(steps), caller="long")
    bench.run(6)
    assert bench.runner.encoded == [0, 1]
    bench.add("clip", search(20), is_urgent=True)
    while "clip" not in bench.results:
        bench.run(1)
    assert bench.runner.encoded == [0, 1, "clip"]
    assert bench.runner.steps[-20:] == [["clip"]] * 20
    bench.run()
    assert len(bench.results) == 5


def test_a_clip_overtakes_a_window_that_is_being_encoded():
    bench = Bench(4)
    bench.runner.pauses = 5
    for index in range(2):
        bench.add(index, search(1), caller="long")
    bench.run(3)
    bench.add("clip", search(2), is_urgent=True)
    bench.add("other", search(1))
    while "clip" not in bench.results:
        bench.run(1)
    assert bench.runner.encoded == ["clip"]
    bench.run(3)  # It goes on from where it was.
    assert bench.runner.encoded == ["clip", 0]
    bench.run()
    assert bench.runner.encoded == ["clip", 0, "other", 1]


@pytest.mark.parametrize("steps", range(1, 10))
def test_a_clip_never_waits_for_the_next_window_of_a_call_that_has_slots(steps):
    bench = Bench(8)
    for index in range(7):
        bench.add(index, search(50), caller="long")
    bench.run(steps)
    before = list(bench.runner.encoded)
    bench.add("clip", search(2), is_urgent=True)
    while "clip" not in bench.results:
        bench.run(1)
    assert bench.runner.encoded == [*before, "clip"]


def test_clips_that_never_stop_coming_do_not_starve_a_long_call():
    bench = Bench(3)
    bench.add("long", search(5))
    for index in range(100):
        bench.add(index, search(10 + index % 3), is_urgent=True)
    bench.run(120)
    assert "long" in bench.results


def test_greedy_and_beam_searches_keep_their_slots_and_step_in_turn():
    bench = Bench(2)
    bench.add("greedy", search(3))
    bench.add("beams", search(3, width=5))
    bench.run()
    assert bench.runner.steps in ([["greedy"], ["beams"]] * 3, [["beams"], ["greedy"]] * 3)


def test_an_error_fails_only_the_window_that_meets_it_alone():
    bench = Bench(3)
    bench.runner.poisoned = {"b"}
    for name in "abc":
        bench.add(name, search(2), search(2))
    bench.run()
    assert isinstance(bench.results.pop("b"), SystemExit)
    assert bench.results == {"a": ["a", "a"], "c": ["c", "c"]}


def test_the_batch_grows_back_after_a_shortage_of_memory_even_under_constant_load():
    bench = Bench(4)
    bench.runner.most_slots = 2
    for index in range(60):
        bench.add(index, search(3))
    bench.run(20)
    assert bench.runner.size == 2
    bench.runner.most_slots = 4
    while len(bench.results) < 30:
        bench.run(1)
    assert bench.runner.size == 4


def test_no_room_for_one_window_is_its_error():
    bench = Bench(4)
    bench.runner.most_slots = 0
    bench.add("a", search(1))
    bench.run()
    assert isinstance(bench.results["a"], ModelError)


@pytest.mark.parametrize("seed", range(30))
def test_whatever_happens_each_window_that_is_still_wanted_gets_its_own_results(seed):
    random = Random(seed)
    bench = Bench(random.randint(2, 9), group=random.randint(1, 3), reserved=random.randint(0, 1))
    bench.runner.poisoned, expected, sequences = {3, 17}, {}, {}
    for name in range(40):
        work = [Classify(), *(search(random.randint(1, 6), random.choice([1, 1, 2, 5])) for _ in range(2))]
        how = {"caller": random.choice("xyz"), "is_urgent": random.random() < 0.2}
        sequences[name], expected[name] = bench.add(name, *work, **how), [name] * 3
        bench.runner.most_slots = random.choice([1, 4, *[9] * 8])
        bench.run(random.randrange(12))
        if random.random() < 0.2:
            sequences[dropped := random.choice(list(expected))].is_released = True
            del expected[dropped]
    assert not bench.run()
    for name, results in expected.items():
        assert isinstance(bench.results[name], SystemExit) if name in (3, 17) else bench.results[name] == results
    assert not bench.runner.searches and not bench.waiting
