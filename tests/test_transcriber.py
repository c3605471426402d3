import gc
import inspect
import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice, repeat

import numpy as np
import pytest
import torch

import whisperapp
from tests.media import TEXTS, music, path_of, silence, speech, wer
from whisperapp import AudioError, ModelError, OptionError, Transcriber
from whisperapp.engine import runner
from whisperapp.engine.runner import ModelRunner
from whisperapp.pipeline.decoder import WindowDecoder


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_until_idle(transcriber):
    engine = transcriber._engine("transcribe")
    busy = {"whisperapp-pipeline", "whisperapp-reader", "whisperapp-inputs"}
    wait_until(lambda: not engine._workers[0]._busy and not busy & {thread.name for thread in threading.enumerate()})


def in_forked_child(work):
    process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    process.start()
    process.join(90)
    process.kill()
    return process.exitcode


@pytest.fixture(scope="module")
def hour():
    return np.tile(speech("long"), 53)


@pytest.fixture
def cut(monkeypatch):
    """The windows that have been started so far."""
    windows, run = [], WindowDecoder.run
    monkeypatch.setattr(
        WindowDecoder, "run", lambda decoder, guess: windows.append(decoder.window) or run(decoder, guess)
    )
    return windows


def test_transcribe_takes_settings_and_options_and_keeps_its_model(monkeypatch):
    transcript = whisperapp.transcribe(path_of("short"), model="tiny", threads=1, language="English")
    assert (wer(TEXTS["short"], transcript.text), transcript.language, transcript.model) == (0, "en", "tiny")
    assert transcript.segments[0].words == []
    monkeypatch.setattr("whisperapp.transcriber.Engine", lambda _: pytest.fail("loaded again"))
    assert whisperapp.transcribe(path_of("short"), model="tiny", threads=1).text == transcript.text


@pytest.mark.parametrize(
    ("given", "error", "cause"),
    [
        ({"model": "smal"}, ModelError, "unknown model 'smal'"),
        ({"model": "en"}, OptionError, "language='en'"),
        ({"device": "cuda:63"}, ModelError, "not available"),
        ({"device": "gpu"}, ModelError, "unknown device"),
        ({"precision": "int4"}, OptionError, "precision"),
        ({"threads": 0}, OptionError, "threads"),
        ({"language": "Klingon"}, OptionError, "unknown language"),
        ({"beams_size": 2}, OptionError, "did you mean 'beam_size'"),
        ({"patience": 2}, OptionError, "needs a beam_size"),
        ({"initial_prompt": "x" * 100_001}, OptionError, "initial_prompt"),
        ({"hotwords": ["x"] * 10_001}, OptionError, "hotwords"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(given, error, cause):
    with pytest.raises(error, match=cause) as raised:
        whisperapp.transcribe(speech("short"), **{"model": "tiny", **given})
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_each_plain_precision_transcribes(precision):
    with Transcriber("tiny", precision=precision) as transcriber:
        assert wer(TEXTS["short"], transcriber.transcribe(speech("short"), word_timestamps=True).text) == 0


def test_a_stream_gives_the_segments_of_the_transcript_and_progress_to_the_end(tiny):
    reports = []
    stream = tiny.stream(path_of("long"), progress=reports.append)
    assert stream.duration == pytest.approx(67.8, abs=0.1)
    assert list(stream) == stream.transcript().segments == tiny.transcribe(path_of("long")).segments
    assert [report.done for report in reports] == sorted(report.done for report in reports)
    assert reports[-1].done == reports[-1].total == stream.duration


def test_a_streams_first_window_runs_alone_so_that_it_comes_early(tiny):
    sizes = []

    def watch(logits, history):
        sizes.append((len(logits), int(history.lengths[0])))
        return logits

    tiny.stream(np.tile(speech("long"), 2), processors=watch).transcript()
    assert sizes[:50] == [(1, step) for step in range(50)]


def test_many_inputs_come_back_in_order_and_a_bad_one_raises_or_takes_its_place(tiny):
    inputs = [path_of("other"), "missing.wav", path_of("short")]
    first, error, last = tiny.transcribe_many(inputs, on_error="return")
    assert wer(TEXTS["other"], first.text) < 0.15
    assert isinstance(error, AudioError)
    assert wer(TEXTS["short"], last.text) == 0
    results = tiny.transcribe_many(inputs)
    assert next(results).text == first.text
    with pytest.raises(AudioError, match=r"missing\.wav"):
        next(results)


def test_many_inputs_are_taken_lazily(tiny):
    assert len(list(islice(tiny.transcribe_many(repeat(speech("thanks"))), 2))) == 2
    wait_until_idle(tiny)


@pytest.mark.parametrize("options", [{}, {"condition_on_previous_text": True}])
def test_files_share_a_batch(options):
    sizes = []

    def watch(logits, history):
        sizes.append(len(logits))
        return logits

    with Transcriber("tiny", threads=1) as transcriber:
        list(transcriber.transcribe_many([speech("medium")] * 4, processors=watch, **options))
    assert max(sizes) > 1


def test_threads_with_different_options_each_get_their_own_result(tiny):
    calls = [(name, options) for name in ("short", "other", "french") for options in ({}, {"beam_size": 2})]

    def run(call):
        return tiny.transcribe(speech(call[0]), **call[1]).text

    with ThreadPoolExecutor(len(calls)) as pool:
        assert list(pool.map(run, calls)) == [run(call) for call in calls]


@pytest.mark.parametrize("options", [{}, {"beam_size": 2}])
def test_a_long_job_neither_starves_a_short_one_nor_is_read_far_ahead(hour, cut, options):
    with Transcriber("tiny", threads=2, batch_size=2) as transcriber, transcriber.stream(hour) as stream:
        next(stream)
        assert wer(TEXTS["short"], transcriber.transcribe(speech("short"), **options).text) == 0
        assert stream.progress.done < 1200
        assert len(cut) < stream.progress.done / 15 + 12


@pytest.mark.parametrize("how", ["drop", "close", "interrupt"])
def test_giving_up_stops_the_work_and_leaves_the_model_usable(hour, cut, how):
    def interrupt(progress):
        if progress.done:
            raise KeyboardInterrupt

    with Transcriber("tiny", threads=2, batch_size=2) as transcriber:
        if how == "interrupt":
            with pytest.raises(KeyboardInterrupt):
                transcriber.transcribe(hour, progress=interrupt)
        else:
            stream = transcriber.stream(hour)
            next(stream)
            stream = stream if how == "close" else None
            if stream:
                stream.close()
        wait_until_idle(transcriber)
        assert len(cut) < 30
        assert wer(TEXTS["short"], transcriber.transcribe(speech("short")).text) == 0


def test_a_closed_transcriber_ends_its_calls_and_refuses_more(hour):
    transcriber = Transcriber("tiny")
    stream = transcriber.stream(hour)
    transcriber.close()
    for call in (stream.transcript, lambda: transcriber.transcribe(hour)):
        with pytest.raises(ModelError, match="closed"):
            call()


def test_a_transcriber_lives_as_long_as_its_stream_and_no_longer():
    before = set(threading.enumerate())
    stream = Transcriber("tiny").stream(speech("short"))
    workers = [thread for thread in set(threading.enumerate()) - before if thread.name == "whisperapp-worker"]
    gc.collect()
    assert wer(TEXTS["short"], stream.transcript().text) == 0
    del stream
    gc.collect()
    assert workers
    wait_until(lambda: not any(worker.is_alive() for worker in workers))


@pytest.mark.parametrize("method", ["encode", "begin", "step"])
def test_out_of_memory_halves_the_batch_until_it_is_over(tiny, monkeypatch, method):
    expected, sizes, original = tiny.transcribe(speech("medium")).text, [], getattr(ModelRunner, method)
    most = 2

    def hungry(runner, *arguments):
        result = original(runner, *arguments)
        sizes.append(len(runner._frames))
        if sizes[-1] > most:
            torch.empty(2**60, dtype=torch.uint8)
        return result

    monkeypatch.setattr(ModelRunner, method, hungry)
    with Transcriber("tiny", threads=1, batch_size=8) as transcriber:
        assert [each.text for each in transcriber.transcribe_many([speech("medium")] * 3)] == [expected] * 3
        assert sorted(set(sizes)) == [2, 4, 8]
        wait_until_idle(transcriber)
        most = 8
        assert (transcriber.transcribe(speech("medium")).text, sizes[-1]) == (expected, 8)


def test_out_of_memory_for_a_single_window_is_an_error(monkeypatch):
    monkeypatch.setattr(ModelRunner, "encode", lambda *_: np.empty(2**60, np.uint8))
    with Transcriber("tiny") as transcriber, pytest.raises(ModelError, match="out of memory"):
        transcriber.transcribe(speech("short"))


@pytest.mark.parametrize(("raised", "met"), [(ZeroDivisionError, ZeroDivisionError), (SystemExit, OptionError)])
def test_a_processor_that_raises_fails_its_own_call_only(tiny, raised, met):
    def faulty(logits, history):
        raise raised

    expected = tiny.transcribe(speech("long")).text
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(tiny.transcribe, speech("long"))
        for _ in range(3):
            with pytest.raises(met):
                tiny.transcribe(speech("short"), processors=faulty)
        assert other.result().text == expected


@pytest.mark.parametrize("model", ["tiny", "tiny_exact"])
def test_an_infinity_in_one_window_fails_its_own_recording_only_and_leaves_its_slot_clean(request, monkeypatch, model):
    transcriber, log_mel = request.getfixturevalue(model), runner.log_mel
    clips = [speech(name) for name in ("medium", "short", "other", "thanks")]
    expected = [transcriber.transcribe(clip).text for clip in clips[1:]]

    def overflowing(samples, bins):
        return log_mel(samples, bins) * (torch.inf if samples.shape[1] == len(clips[0]) else 1)

    monkeypatch.setattr(runner, "log_mel", overflowing)
    error, *others = transcriber.transcribe_many(clips, on_error="return")
    assert "not finite" in str(error)
    assert [each.text for each in others] == expected
    assert transcriber.transcribe(clips[1]).text == expected[0]


def test_calls_with_their_own_hotwords_share_a_batch_and_get_the_text_that_they_get_alone(tiny, monkeypatch):
    calls = [{"hotwords": name} for name in ("Okonkwo", "Kowalczyk", "Zyntrax")] + [{"banned_words": "talk"}, {}]
    sizes, step = [], ModelRunner.step
    alone = [tiny.transcribe(speech("names"), **options).segments for options in calls]
    monkeypatch.setattr(ModelRunner, "step", lambda runner, slots: sizes.append(len(slots)) or step(runner, slots))
    with ThreadPoolExecutor(len(calls)) as pool:
        assert list(pool.map(lambda options: tiny.transcribe(speech("names"), **options).segments, calls)) == alone
    assert max(sizes) > 1


@pytest.mark.parametrize(("threads", "batch_size"), [(8, 7), (2, 3), (16, 2)])
def test_the_batch_has_exactly_the_size_asked_for(threads, batch_size):
    with Transcriber("tiny", threads=threads, batch_size=batch_size) as transcriber:
        assert sum(transcriber._engine("transcribe").plan.slots) == batch_size


def test_an_iterator_that_waits_for_files_delays_no_result_and_its_error_comes_in_turn(tiny):
    seen = threading.Event()

    def arriving():
        yield speech("short")
        assert seen.wait(60)
        yield speech("thanks")
        raise KeyError("no more")

    results = tiny.transcribe_many(arriving())
    assert wer(TEXTS["short"], next(results).text) == 0
    seen.set()
    assert wer(TEXTS["thanks"], next(results).text) == 0
    with pytest.raises(KeyError):
        next(results)


def test_garbage_collected_on_a_worker_or_under_the_queues_lock_stops_its_transcriber():
    transcriber = Transcriber("tiny")
    engine = transcriber._engine("transcribe")
    with engine._waiting._lock:
        del transcriber
        gc.collect()
    wait_until(lambda: not any(worker.is_alive() for worker in engine._threads))


def test_the_language_is_detected_without_transcribing(tiny, monkeypatch):
    monkeypatch.setattr(ModelRunner, "begin", lambda *_: pytest.fail("decoded"))
    probabilities = tiny.detect_language(np.concatenate([music(35), speech("french")]))
    assert next(iter(probabilities)) == "fr"
    assert sum(probabilities.values()) == pytest.approx(1)
    assert list(tiny.detect_language(speech("german"), language=["it", "de"])) == ["de", "it"]
    assert tiny.detect_language(silence(3)) == {}
    with pytest.raises(OptionError, match="beam_size"):
        tiny.detect_language(speech("french"), beam_size=2)


def test_a_call_in_another_librarys_manner_gets_our_own_error(tiny):
    with pytest.raises(OptionError, match="precision"):
        Transcriber("tiny", compute_type="int8")
    for call in tiny.transcribe, tiny.stream, tiny.detect_language, whisperapp.transcribe:
        for options in ["en"], ["en", "translate"]:
            with pytest.raises(OptionError, match="language='en'"):
                call(speech("short"), *options)


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_the_callers_torch_settings_stay_as_found(precision):
    def settings():
        return torch.get_num_threads(), torch.is_grad_enabled(), torch.random.get_rng_state().tolist()

    with ThreadPoolExecutor(1) as earlier, ThreadPoolExecutor(1) as later:
        before = settings(), earlier.submit(settings).result()
        with Transcriber("tiny", precision=precision, threads=1) as transcriber:
            transcriber.transcribe(speech("short"), temperature=0.5)
        assert (settings(), later.submit(settings).result()) == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_errors_from_what_it_inherited_and_can_load_a_model_of_its_own(tiny, hour):
    whisperapp.transcribe(speech("thanks"), model="tiny", precision="float32")
    torch.ones(2**22).sum()  # The caller's own thread pool, which does not survive a fork.
    stream, many = tiny.stream(hour), tiny.transcribe_many([speech("thanks"), hour])
    next(many)

    def child():
        for inherited in (lambda: tiny.transcribe(path_of("short")), stream.transcript, lambda: next(many)):
            with pytest.raises(ModelError, match="before a fork"):
                inherited()
        stream.close()
        tiny.close()
        for precision in ("float32", "auto"):
            text = whisperapp.transcribe(path_of("short"), model="tiny", precision=precision, hotwords="train").text
            assert wer(TEXTS["short"], text) == 0

    with stream, closing(many):
        assert in_forked_child(child) == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("function", ["log10_", "relu_"], ids=["model", "detector"])
def test_a_fork_waits_until_no_library_holds_a_lock(tiny, hour, monkeypatch, function):
    lock, is_held, original = threading.RLock(), threading.Event(), getattr(torch.Tensor, function)

    def locking(*arguments):
        with lock:
            is_held.set()
            time.sleep(0.005)
            return original(*arguments)

    monkeypatch.setattr(torch.Tensor, function, locking)
    with tiny.stream(hour, max_new_tokens=5):
        assert is_held.wait(60)
        assert in_forked_child(lambda: os._exit(not lock.acquire(blocking=False))) == 0


@pytest.mark.parametrize("name", [name for name in vars(Transcriber) if not name.startswith("_")])
def test_each_public_method_has_a_signature_that_can_be_read(name):
    assert "self" in inspect.signature(getattr(Transcriber, name)).parameters
