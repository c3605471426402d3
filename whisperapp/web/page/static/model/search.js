// Places in the text: matches of a search, and what the model was unsure of.
import { isBoundary, unsureWords } from "./cue.js";

/**
 * @import { Cue } from "./cue.js"
 * @typedef {{ cue: Cue, from: number, to: number }} Match
 * @typedef {{ pattern: RegExp, wholeWords: boolean }} Query
 */

/** The text is taken literally, but a line break may fall anywhere in it. @param {string} text @returns {Query | null} */
export function queryOf(text, { matchCase = false, wholeWords = false } = {}) {
  if (!text) return null;
  const literal = (/** @type {string} */ letter) => letter.replace(/[$()*+.?[\\\]^{|}]/, "\\$&");
  const source = [...text.replace(/\s+/g, " ")].map((letter, index, letters) => {
    if (letter === " ") return "\\s+";
    const before = letters[index - 1] ?? " ";
    return before !== " " && isBoundary(before, letter) ? `\\n?${literal(letter)}` : literal(letter);
  });
  return { pattern: new RegExp(source.join(""), matchCase ? "gu" : "giu"), wholeWords };
}

/** @param {Cue} cue @param {Query | null} query @returns {Match[]} */
export function matchesIn(cue, query) {
  if (!query) return [];
  const { text } = cue;
  const isInsideWord = (/** @type {number} */ offset) => {
    const [before, after] = [text.slice(0, offset), text.slice(offset)];
    return (
      /[\p{L}\p{M}\p{N}]$/u.test(before.slice(-2)) && /^[\p{L}\p{M}\p{N}]/u.test(after) && !isBoundary(before, after)
    );
  };
  return [...text.matchAll(query.pattern)]
    .map((found) => ({ cue, from: found.index, to: found.index + found[0].length }))
    .filter(({ from, to }) => !query.wholeWords || !(isInsideWord(from) || isInsideWord(to)));
}

/** Unsure words, after the whole cue if it failed a check. @param {Cue} cue @returns {(Match & { index: number | null })[]} */
export function doubtsIn(cue) {
  const whole = cue.doubts.length ? [{ index: null, from: 0, to: cue.text.length }] : [];
  return [...whole, ...unsureWords(cue)].map((place) => ({ cue, ...place }));
}

/**
 * The place after or before a selection, going round at the ends.
 * @param {readonly Cue[]} cues @param {Match[]} places In order. @param {Match | null} selection @param {1 | -1} step
 */
export function nextPlace(cues, places, selection, step) {
  const here = places.findIndex(
    ({ cue, from, to }) => cue === selection?.cue && from === selection.from && to === selection.to,
  );
  if (here >= 0) return places.at((here + step) % places.length);
  const later = new Set(selection ? cues.slice(cues.indexOf(selection.cue) + 1) : cues);
  const after = places.findIndex(
    ({ cue, from }) => later.has(cue) || (cue === selection?.cue && from >= selection.from),
  );
  return places.at(Math.max(after, 0) - (step < 0 ? 1 : 0));
}
