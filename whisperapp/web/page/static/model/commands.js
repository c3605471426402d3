// Every edit that can be made. A command gives a change for `CueDocument.edit`, or throws the reason why not.
import { mergeCues, splitCue, withText, withTimes } from "./cue.js";
import { formatTime, MAX_TIME } from "./times.js";

/**
 * @import { Cue } from "./cue.js"
 * @import { Change, CueDocument } from "./document.js"
 * @import { Match } from "./search.js"
 */

const NEW_LENGTH = 2000; // Milliseconds, as are all times here.
const LEAST_ROOM = 300; // With less, a new cue overlaps its neighbour instead.

export class RefusedEdit extends Error {}

/** @param {readonly Cue[]} cues @param {(cue: Cue) => Cue} alter @returns {Change} */
const altering = (cues, alter) => ({ removed: [...cues], added: cues.map(alter) });

/** @param {Cue} cue @param {string} text */
export const setText = (cue, text) => altering([cue], () => withText(cue, text.toWellFormed()));

/** @param {Cue} cue @param {number} start @param {number} end */
export const setTimes = (cue, start, end) => altering([cue], () => timed(cue, start, end));

/** @param {readonly Cue[]} cues @param {number} amount */
export const shift = (cues, amount) => altering(cues, (cue) => timed(cue, cue.start + amount, cue.end + amount));

/** @param {readonly Cue[]} cues @param {string} name */
export function setSpeaker(cues, name) {
  const speaker = name.trim().toWellFormed() || null;
  const others = cues.filter((cue) => cue.speaker !== speaker);
  return altering(others, (cue) => ({ ...cue, speaker }));
}

/** @param {CueDocument} document @param {string} old @param {string} name */
export function renameSpeaker({ cues }, old, name) {
  if (!name.trim()) throw new RefusedEdit("Type the speaker's new name.");
  const theirs = cues.filter((cue) => cue.speaker === old);
  return setSpeaker(theirs, name);
}

/** Accepts the word at `index`, or with null the cue's failed checks. @param {Cue} cue @param {number | null} index */
export function accept(cue, index) {
  const words = cue.words.map((word, each) => (each === index ? { ...word, probability: 1 } : word));
  return altering([cue], () => ({ ...cue, words, doubts: index === null ? [] : cue.doubts }));
}

/** @param {CueDocument} document @param {Cue} cue @param {number} offset @returns {Change} */
export function split(document, cue, offset) {
  const [left, right] = [cue.text.slice(0, offset), cue.text.slice(offset)];
  if (!left.trim() || !right.trim() || !left.isWellFormed()) {
    throw new RefusedEdit("Put the caret inside the text, where the cue should be split.");
  }
  if (cue.end - cue.start < 2) throw new RefusedEdit("This cue is too short to split.");
  return { removed: [cue], added: splitCue(cue, offset, document.newId()) };
}

/** @param {CueDocument} document @param {Cue} cue @returns {Change} */
export function mergeWithNext({ cues }, cue) {
  const next = cues[cues.indexOf(cue) + 1];
  if (!next) throw new RefusedEdit("There is no cue after this one.");
  return { removed: [cue, next], added: [mergeCues(cue, next)] };
}

/** An empty cue that will have this index, in the gap there. @param {CueDocument} document @param {number} index @returns {Change} */
export function insert({ cues, newId }, index) {
  const [before, after] = [cues[index - 1], cues[index]];
  let [start, end] = [before?.end ?? 0, after?.start ?? MAX_TIME];
  if (end - start < LEAST_ROOM)
    start = Math.max(end - NEW_LENGTH / 2, before ? Math.ceil((before.start + end) / 2) : 0, 0);
  else if (before || !after) end = Math.min(end, start + NEW_LENGTH);
  else start = Math.max(start, end - NEW_LENGTH);
  if (end - start < LEAST_ROOM) end = Math.min(start + NEW_LENGTH / 2, MAX_TIME);
  const { speaker = null, rest = {} } = before ?? after ?? {};
  // Cues that start together stand in order of id, so one that must come before such a cue takes a lower id.
  const id = after?.start === start && !before ? -newId() : newId();
  const cue = { id, start, end, text: "", speaker, words: [], doubts: [], rest: { language: rest.language } };
  return { removed: [], added: [timed(cue, start, end)] };
}

/** @param {Cue} cue @returns {Change} */
export const remove = (cue) => ({ removed: [cue], added: [] });

/** @param {Match[]} matches In order. @param {string} text */
export function replace(matches, text) {
  /** @type {Map<Cue, Cue>} */
  const replaced = new Map();
  for (const { cue, from, to } of matches.toReversed()) {
    const now = replaced.get(cue) ?? cue;
    replaced.set(cue, withText(now, now.text.slice(0, from) + text.toWellFormed() + now.text.slice(to)));
  }
  return { removed: [...replaced.keys()], added: [...replaced.values()] };
}

/** @param {CueDocument} document @param {Cue[]} cues @returns {Change} */
export const replaceCues = (document, cues) => ({ removed: [...document.cues], added: cues });

/**
 * Gives cues the times found for them. One whose text was changed meanwhile keeps its own words.
 * @param {CueDocument} document @param {Map<number, Cue>} found By id.
 */
export function retime({ cues }, found) {
  const placed = cues.filter((cue) => found.has(cue.id));
  return altering(placed, (cue) => {
    const { start, end, text, words, doubts } = found.get(cue.id) ?? cue;
    return { ...timed(cue, start, end), ...(text === cue.text && words.length ? { words, doubts } : {}) };
  });
}

/** @param {Cue} cue @param {number} start @param {number} end */
function timed(cue, start, end) {
  if (start < 0) throw new RefusedEdit(`The cue at ${formatTime(cue.start)} would start before the recording.`);
  if (!(end <= MAX_TIME)) throw new RefusedEdit("A time cannot be past 1,000 hours.");
  if (!(start < end)) throw new RefusedEdit("A cue must end after it starts.");
  return withTimes(cue, start, end);
}
