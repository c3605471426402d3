"""Shape a transcript into cues, and decide when each comes and goes."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice, pairwise
from math import ceil, inf

from ..transcript import Run, Segment, Transcript, Word
from .breaks import Breaker
from .cues import Cue
from .markup import PLAIN, looks_of, restyled, with_looks
from .phrases import Passage, Piece, passages, pieces, timed_words
from .shots import snap
from .style import Style
from .tidy import from_zero, in_order, is_right_to_left, label_of, lines_of, one_line

DELAY = 0.25  # Most seconds that a cue waits so that the one before it can be read.
MOST_AT_ONCE = 100  # How far to look for the next cue among those that overlap.
SHORTEST_CUE = 0.02  # The shortest cue that every format can hold.


def shape(transcript: Transcript, style: Style) -> list[Cue]:
    """Every word once. Kept segments give a cue each, in their order; other cues are sorted by time."""
    gap = style.gap(transcript.frame_rate)
    is_kept = style.keep_segments or (transcript.shaped and not style.changes_lines)
    is_exact = transcript.shaped and (style.keep_segments or not (style.changes_lines or style.changes_times))
    if transcript.shaped and style.linger == Style.linger:  # These ends have lingered already.
        style = replace(style, linger=0.0)
    style = replace(style, keep_segments=is_kept)
    segments = list(map(from_zero, transcript.segments)) if is_kept else in_order(transcript)
    spoken = [segment for segment in segments if one_line(segment.text).strip()]
    labelled = style.speaker_labels and transcript.labelled and len({segment.speaker for segment in spoken}) > 1
    if is_kept:
        cues = [_kept(segment, transcript, style) for segment in spoken]
    else:
        cues = _by_time(list(_shaped(list(passages(transcript, spoken)), style, gap, labelled)))
    if not is_exact:
        _schedule(_by_time(cues), style, gap, max([transcript.duration, *(cue.end for cue in cues)]))
    if transcript.shot_changes:
        snap(cues, transcript.shot_changes, style, gap)
    if labelled:
        _label(_by_time(cues))
    return cues if is_kept else _by_time(cues)


def as_cues(transcript: Transcript, style: Style) -> Transcript:
    """A shaped transcript with a segment for each cue. Labels stay out of the text, so that they follow edits."""
    segments = []
    for id, cue in enumerate(shape(transcript, style)):
        text = " " + cue.text.removeprefix(cue.label)
        runs = with_looks(text, looks_of(cue.runs)[len("".join(cue.label.split())) :])
        doubts = list(dict.fromkeys(doubt for segment in cue.segments for doubt in segment.doubts))
        given = {"words": _respaced(cue.words, text), "runs": runs, "position": cue.position, "doubts": doubts}
        made = replace(cue.segments[0], id=id, start=cue.start, end=cue.end, text=text, **given)  # type: ignore[arg-type]
        segments.append(replace(made, tokens=[], logprobs=[], top_logprobs=[], alternatives=[]))
    labelled = transcript.labelled and style.speaker_labels
    return replace(transcript, segments=segments, shaped=True, labelled=labelled, shot_changes=[])


def with_direction_marks(cue: Cue) -> Cue:
    lines = ["\u200f{}\u200f".format(line.strip("\u200f")) if is_right_to_left(line) else line for line in cue.lines]
    return replace(cue, lines=lines, runs=restyled("\n".join(lines), cue.runs))


def _respaced(words: list[Word], text: str) -> list[Word]:
    """The words with the spaces and line breaks that `text` has."""
    places = [at + 1 for at, character in enumerate(text) if not character.isspace()]
    sized = [(word, size) for word in words if (size := len("".join(one_line(word.word).split())))]
    edges = [0, *(places[done - 1] for done in accumulate(size for _, size in sized))]
    return [replace(word, word=text[a:b]) for (word, _), (a, b) in zip(sized, pairwise(edges), strict=True)]


def _by_time(cues: list[Cue]) -> list[Cue]:
    return sorted(cues, key=lambda cue: cue.start)


def _kept(segment: Segment, transcript: Transcript, style: Style) -> Cue:
    words = timed_words(segment, transcript.shaped) if segment.words or style.highlight_words else []
    cue = Cue(segment.start, segment.end, lines_of(segment.text), words, segment.speaker, segments=[segment])
    runs = restyled(cue.text, segment.runs)
    return replace(cue, language=transcript.language_of(segment), runs=runs, position=segment.position)


def _shaped(found: list[Passage], style: Style, gap: float, labelled: bool) -> Iterator[Cue]:
    labels = [label_of(passage.speaker) if labelled else "" for passage in found]
    parted = [
        pieces(passage, style.line_width(passage.language) - len(label))
        for passage, label in zip(found, labels, strict=True)
    ]
    heard: dict[str | None, list[float]] = defaultdict(list)
    for passage, parts in zip(found, parted, strict=True):
        heard[passage.speaker] += (piece.words[0].start for piece in parts)
    everyone = sorted(start for starts in heard.values() for start in starts)
    heard = {speaker: sorted(starts) for speaker, starts in heard.items()}
    for passage, parts, label in zip(found, parted, labels, strict=True):
        needs = _may_need_label(parts, heard[passage.speaker], everyone, style)
        indents = [len(label) * may for may in needs] if label else [0] * len(parts)
        looks = iter(_looks(passage.segments))
        for breaks in Breaker(parts, style, passage.language, gap, indents).cues():
            lines = ["".join(piece.text for piece in parts[begin:end]).strip() for begin, end in pairwise(breaks)]
            own = parts[breaks[0] : breaks[-1]]
            words = [word for piece in own for word in piece.words]
            cue = Cue(words[0].start, max(word.end for word in words), lines, words, passage.speaker, passage.language)
            cue.runs = with_looks(cue.text, list(islice(looks, len("".join(cue.text.split())))))
            cue.segments = passage.segments[own[0].segment : own[-1].segment + 1]
            cue.position = cue.segments[0].position
            yield cue


def _looks(segments: list[Segment]) -> Iterator[Run]:
    for segment in segments if any(segment.runs for segment in segments) else ():
        text = one_line(segment.text)
        yield from looks_of(restyled(text, segment.runs) or [Run(text)])


def _may_need_label(parts: list[Piece], own: list[float], everyone: list[float], style: Style) -> Iterator[bool]:
    """For each piece, whether another speaker's cue could come just before one that begins with it."""
    starts = [piece.words[0].start for piece in parts]
    yield True
    for before, start in pairwise(starts):
        since, until = max(before - style.max_duration, starts[0]), start + 2 * DELAY
        mine, all_begun = (bisect_right(each, until) - bisect_left(each, since) for each in (own, everyone))
        yield all_begun > mine


def _label(cues: list[Cue]) -> None:
    for before, cue in zip([None, *(cue.speaker for cue in cues)], cues, strict=False):
        if cue.speaker != before:
            cue.label = label_of(cue.speaker)
            cue.lines[0] = cue.label + cue.lines[0]
            cue.runs = [replace(PLAIN, text=cue.label), *cue.runs] if cue.runs else []


def _schedule(cues: list[Cue], style: Style, gap: float, duration: float) -> None:
    """Turn the times of each cue's speech into those of its showing, in whole milliseconds."""
    gap, shortest = round(gap, 3), ceil(style.min_duration * 100) / 100  # ASS counts in hundredths.
    free = 0.0  # From when the screen is empty.
    for index, cue in enumerate(cues):
        cue.start = round(cue.start, 3)
        after = _next_in_turn(cues, index, style)
        latest = round(after.start, 3) - gap if after else int(duration * 1000) / 1000
        end = _end_time(cue, style, latest, after.start if after else inf)
        if end - cue.start < shortest:  # Come early if the screen is empty; else keep the next cue waiting a little.
            cue.start = round(min(cue.start, max(free, end - shortest)), 3)
            end = max(end, min(cue.start + shortest, end + DELAY, duration))
        cue.end = round(max(end, cue.start + SHORTEST_CUE), 3)
        free = max(free, cue.end + gap)
        if after:
            after.start = max(after.start, cue.end + gap)


def _next_in_turn(cues: list[Cue], index: int, style: Style) -> Cue | None:
    """The cue that this one must make way for. An interruption, or a kept segment that overlaps, joins it."""
    cue = cues[index]
    for other in cues[index + 1 : index + MOST_AT_ONCE]:
        if other.start >= cue.end - DELAY or (other.speaker == cue.speaker and not style.keep_segments):
            return other
    return None


def _end_time(cue: Cue, style: Style, latest: float, next_start: float) -> float:
    reading = sum(map(len, cue.lines)) / style.characters_per_second(cue.language)
    limit = max(cue.start + style.max_duration, cue.end if style.keep_segments else 0)
    end = min(max(cue.end + style.linger, cue.start + max(reading, style.min_duration + 0.007)), limit, latest)
    if next_start - end >= style.close_gaps:
        return end
    # A brief gap flickers: close it or, where the cue would then last too long, widen it.
    return latest if latest <= limit else min(end, max(cue.end, next_start - style.close_gaps))
