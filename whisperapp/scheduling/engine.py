"""A loaded model and its workers."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from threading import current_thread

from ..audio.recording import AudioInput, Recording, open_audio
from ..decoding.request import Request, can_translate
from ..errors import ModelError
from ..models.backends import DeviceError, choose_operations
from ..models.checkpoint import Checkpoint, CheckpointError
from ..models.operations import Operations
from ..models.whisper import Whisper
from ..options import Options, Settings
from ..text.tokenizer import Tokenizer
from ..timing.words import WordTimer
from .feeder import Feeder
from .job import Job
from .plan import Plan, cores_for
from .queue import Call, Queue
from .worker import Worker


class Engine:
    def __init__(self, settings: Settings) -> None:
        try:
            ops = choose_operations(settings.device, settings.precision)
            self.checkpoint = Checkpoint(settings.model)
            self.tokenizer = Tokenizer(self.checkpoint)
            model = _load(self.checkpoint, ops, cores_for(settings))
        except (CheckpointError, DeviceError) as error:
            raise ModelError(str(error)) from error
        self.name, self.device, self.precision = settings.model, ops.device, ops.precision
        self.can_translate = can_translate(self.checkpoint, self.tokenizer)
        self.plan, self.queue = Plan.suiting(model, settings), Queue()
        timer = WordTimer(model, self.tokenizer, self.checkpoint.alignment_heads)
        self._workers = [Worker(model, timer, self.plan, self.queue) for _ in range(self.plan.workers)]
        for worker in self._workers:
            worker.start()

    def call(self, options: Options, is_watched: bool = False) -> Call:
        if not any(worker.is_alive() for worker in self._workers):
            raise ModelError("this model was closed, or loaded before a fork: start processes with 'spawn'")
        return self.queue.new_call(Request.prepare(options, self.tokenizer, self.checkpoint, self.device), is_watched)

    def start(self, call: Call, audio: AudioInput) -> Job:
        """Start on one recording, which is opened here so that a bad one raises at once."""
        job, feeder = Job(self.queue, call), Feeder(1, self.plan.lookahead)
        job.recording = recording = _open(audio, call.request.options)
        feeder.add(job, lambda: recording)
        feeder.close()
        return job

    def start_many(self, call: Call, audios: Iterable[AudioInput]) -> Generator[Job, None, None]:
        """Jobs in order, with enough of the later ones already started to keep the batches full."""
        options, ahead = call.request.options, 2 * self.plan.lookahead
        readers = self.plan.workers * self.plan.windows if options.condition_on_previous_text else self.plan.readers
        feeder, rest, jobs = Feeder(readers, self.plan.lookahead), iter(audios), list[Job]()
        try:
            while True:
                for audio in islice(rest, ahead - len(jobs)):
                    jobs.append(Job(self.queue, call))
                    feeder.add(jobs[-1], partial(_open, audio, options))
                if not jobs:
                    return
                yield jobs.pop(0)
        finally:
            feeder.close()
            self.queue.cancel(call)

    def close(self) -> None:
        """Stop all work, and let go of the weights."""
        self.queue.close()
        workers, self._workers = self._workers, []
        if current_thread() not in workers:
            for worker in workers:
                worker.join()


def _load(checkpoint: Checkpoint, ops: Operations, cores: int) -> Whisper:
    """Downloads stay on the caller's thread, where Ctrl-C reaches them. Cores can only be shared out on one of ours."""
    weights = checkpoint.weights()
    with ThreadPoolExecutor(1, initializer=ops.share_cores, initargs=(cores,)) as loader:
        return loader.submit(Whisper, weights, checkpoint.dimensions, ops).result()


def _open(audio: AudioInput, options: Options) -> Recording:
    return open_audio(audio, options.sample_rate, options.track, options.split_channels, options.start, options.end)
