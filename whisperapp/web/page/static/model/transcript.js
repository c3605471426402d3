// To and from the JSON of a transcript, in which each segment is a cue.
import { withText, withTimes } from "./cue.js";
import { milliseconds } from "./times.js";

/**
 * @import { Cue } from "./cue.js"
 * @typedef {Record<string, any>} Header A transcript without its segments.
 */

/** @param {any} transcript @returns {Header} */
export function headerOf({ segments, text, ...header }) {
  return header;
}

/** @param {any} segment @param {number} id @returns {Cue} */
export function cueOf(segment, id) {
  const { start, end, text, speaker, words = [], doubts = [], basis, id: _, seek, doubtful, ...rest } = segment;
  const from = milliseconds(start);
  const to = Math.max(milliseconds(end), from + 1);
  // A draft from version 0.1 may hold an edit whose words were not yet timed, with the segment as it was before.
  if (basis) return withTimes(withText(cueOf(basis, id), text.trim()), from, to);
  /** @type {import("./cue.js").Word[]} */
  const timed = words.map((/** @type {any} */ word) => ({
    ...word,
    start: milliseconds(word.start),
    end: milliseconds(word.end),
  }));
  const heard = timed.length ? timed.map(({ word }) => word).join("") : text;
  const cue = { id, start: from, end: to, text: heard, speaker: speaker ?? null, words: timed, doubts, rest };
  return { ...withText(cue, text.trim()), doubts };
}

/** @param {Header} header @param {readonly Cue[]} cues */
export function transcriptOf(header, cues) {
  const segments = cues.filter((cue) => cue.text.trim()).map(segmentOf);
  return {
    language: null,
    duration: 0,
    ...header,
    shaped: true,
    text: segments
      .map(({ text }) => text)
      .join("")
      .trim(),
    segments,
  };
}

/** @param {Cue} cue @param {number} id */
function segmentOf({ start, end, text, speaker, words, doubts, rest }, id) {
  const within = (/** @type {number} */ time) => Math.min(Math.max(time, start), end) / 1000;
  const timed = words.map((word, index) => ({
    ...word,
    word: index ? word.word : ` ${word.word.trimStart()}`,
    start: within(word.start),
    end: within(word.end),
  }));
  return { ...rest, id, start: start / 1000, end: end / 1000, text: ` ${text.trim()}`, speaker, words: timed, doubts };
}
