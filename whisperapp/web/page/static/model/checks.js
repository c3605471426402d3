// A cue as a viewer will see it, and the subtitle style's limits that it breaks.

/**
 * @import { Cue } from "./cue.js"
 * @typedef {{ width: number, speed: number, lines: number, shortest: number, longest: number }} Limits
 */

/** @param {readonly Cue[]} cues */
export const speakersOf = (cues) => [...new Set(cues.flatMap((cue) => cue.speaker ?? []))];

/** The label that the files put before a cue where the speaker changes. @param {readonly Cue[]} cues */
export function labelsOf(cues) {
  const spoken = cues.filter((cue) => cue.text.trim());
  if (new Set(spoken.map((cue) => cue.speaker)).size < 2) return new Map();
  const changes = spoken.filter((cue, index) => cue.speaker && cue.speaker !== spoken[index - 1]?.speaker);
  return new Map(changes.map((cue) => [cue, `${cue.speaker}: `]));
}

/** Files hold no blank lines or runs of spaces. @param {Cue} cue */
export function linesOf(cue, label = "") {
  const lines = cue.text.split("\n").flatMap((line) => line.replace(/[^\S\xa0\u202f]+/g, " ").trim() || []);
  return lines.map((line, index) => (index ? line : label + line));
}

/** @param {Cue} cue @param {Cue | undefined} next @param {string} label @param {Limits} limits */
export function check(cue, next, label, limits) {
  const lengths = linesOf(cue, label).map((line) => [...line].length);
  const duration = cue.end - cue.start;
  const speed = Math.round((10_000 * lengths.reduce((sum, length) => sum + length, 0)) / duration) / 10;
  const problems = [
    !lengths.length && "Empty, so left out",
    lengths.some((length) => length > limits.width) && `Line over ${limits.width}`,
    lengths.length > limits.lines && "Too many lines",
    speed > limits.speed && "Too fast",
    duration < limits.shortest && "Too brief",
    duration > limits.longest && "Shown too long",
    next && next.start < cue.end && "Overlaps the next",
    ...cue.doubts.map((doubt) => `Check: ${doubt}`),
  ];
  return { lengths, speed, problems: problems.filter((problem) => typeof problem === "string") };
}
