// One cue, and how its words follow its text and times. Cues never change: each function gives new ones.

/**
 * @typedef {{ word: string, start: number, end: number, probability: number }} Word
 * @typedef {object} Cue
 * @property {number} id
 * @property {number} start
 * @property {number} end
 * @property {string} text
 * @property {string | null} speaker
 * @property {Word[]} words None, or such that they join to the text.
 * @property {string[]} doubts The checks that the model's text failed.
 * @property {Record<string, any>} rest What only the server reads, such as italics and position.
 */

const UNSURE_BELOW = 0.5;
const SHORTEST_PART = 100; // Word times that would leave less of a split cue are not believed.
const UNSPACED =
  /[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}\uff00-\uff9f]/u;

/** @param {string} text */
const squeezed = (text) => text.replace(/\s/g, "");

/** Whether a word can end between two texts. @param {string} before @param {string} after */
export const isBoundary = (before, after) =>
  !/\S$/.test(before.slice(-1)) || !/^\S/.test(after) || UNSPACED.test(before.slice(-2) + after.slice(0, 1));

/** @param {Cue} cue @param {string} text @returns {Cue} */
export function withText(cue, text) {
  if (squeezed(text) === squeezed(cue.text)) return { ...cue, text, words: fitted(cue.words, text) };
  return { ...cue, text, words: cue.words.length ? fitted(reworded(cue, text), text) : [], doubts: [] };
}

/** A cue that moves takes its words along. @param {Cue} cue @param {number} start @param {number} end @returns {Cue} */
export function withTimes(cue, start, end) {
  const shift = end - start === cue.end - cue.start ? start - cue.start : 0;
  const words = cue.words.map((word) => ({ ...word, start: word.start + shift, end: word.end + shift }));
  return { ...cue, start, end, words };
}

/** Where in the text the model was unsure. @param {Cue} cue */
export function unsureWords(cue) {
  const found = [];
  let offset = 0;
  for (let index = 0; index < cue.words.length; index++) {
    const { word, probability } = cue.words[index];
    offset += word.length;
    if (probability >= UNSURE_BELOW) continue;
    const from = offset - word.trimStart().length;
    found.push({ index, from, to: from + word.trim().length });
  }
  return found;
}

/** Both halves, the second under `id`. @param {Cue} cue @param {number} offset @param {number} id @returns {Cue[]} */
export function splitCue(cue, offset, id) {
  const [left, right] = [cue.text.slice(0, offset).trimEnd(), cue.text.slice(offset).trimStart()];
  const [before, after] = splitWords(cue.words, offset);
  let time = after[0]?.start ?? cue.start;
  if (time < cue.start + SHORTEST_PART || time > cue.end - SHORTEST_PART) {
    const share = Math.round(((cue.end - cue.start) * left.length) / (left.length + right.length));
    time = Math.min(Math.max(cue.start + share, cue.start + 1), cue.end - 1);
  }
  return [
    { ...cue, end: time, text: left, words: fitted(before, left) },
    { ...cue, id, start: time, text: right, words: fitted(after, right) },
  ];
}

/** Each cue's text becomes one line. @param {Cue} first @param {Cue} second @returns {Cue} */
export function mergeCues(first, second) {
  const text = [first, second].flatMap((cue) => oneLine(cue.text) || []).join("\n");
  const words = [first, second].flatMap((cue) => (cue.words.length ? cue.words : spread(cue.text, cue.start, cue.end)));
  const runs = [first, second].flatMap((cue) => (cue.rest.runs?.length ? cue.rest.runs : [{ text: ` ${cue.text}` }]));
  return {
    ...first,
    end: Math.max(first.end, second.end),
    text,
    words: first.words.length || second.words.length ? fitted(words, text) : [],
    doubts: [...new Set([...first.doubts, ...second.doubts])],
    rest: first.rest.runs?.length || second.rest.runs?.length ? { ...first.rest, runs } : first.rest,
  };
}

/** @param {string} text */
export function oneLine(text) {
  return text.split("\n").reduce((line, next) => {
    const space = UNSPACED.test(line.slice(-1)) && UNSPACED.test(next.trim().slice(0, 1)) ? "" : " ";
    return `${line}${space}${next.trim()}`.trim();
  }, "");
}

/** The same words with the white space of `text`, so that they join to it. @param {Word[]} words @param {string} text */
function fitted(words, text) {
  const spoken = words.filter(({ word }) => word.trim());
  let to = 0;
  return spoken.map((word, index) => {
    const from = to;
    for (let left = squeezed(word.word).length; left && to < text.length; to++) if (/\S/.test(text[to])) left--;
    return { ...word, word: text.slice(from, index < spoken.length - 1 ? to : undefined) };
  });
}

/** Words that are left alone at either end stay; new ones take the time of the old. @param {Cue} cue @param {string} text */
function reworded({ words, start, end }, text) {
  let [first, last, middle] = [0, words.length, text.trim()];
  for (; first < last; first++) {
    const word = words[first].word.trim();
    if (!middle.startsWith(word) || !isBoundary(word, middle.slice(word.length))) break;
    middle = middle.slice(word.length).trimStart();
  }
  for (; first < last; last--) {
    const word = words[last - 1].word.trim();
    if (!middle.endsWith(word) || !isBoundary(middle.slice(0, -word.length), word)) break;
    middle = middle.slice(0, -word.length).trimEnd();
  }
  const from = first < last ? words[first].start : (words[first - 1]?.end ?? start);
  const to = first < last ? words[last - 1].end : (words[last]?.start ?? end);
  return [...words.slice(0, first), ...spread(middle, from, Math.max(from, to)), ...words.slice(last)];
}

/** Typed words, which share a span of time by their lengths. @param {string} text @param {number} start @param {number} end */
function spread(text, start, end) {
  const time = (/** @type {number} */ offset) => start + Math.round(((end - start) * offset) / text.length);
  return [...text.matchAll(/\S+/g)].map(({ 0: word, index }) => ({
    word,
    start: time(index),
    end: time(index + word.length),
    probability: 1,
  }));
}

/** The words before and after a place in the text, cutting one that spans it. @param {Word[]} words @param {number} offset */
function splitWords(words, offset) {
  /** @type {[Word[], Word[]]} */
  const parts = [[], []];
  let position = 0;
  for (const word of words) {
    const cut = Math.max(offset - position, 0);
    const [left, right] = [word.word.slice(0, cut), word.word.slice(cut)];
    const share = squeezed(left).length / squeezed(word.word).length;
    const time = word.start + Math.round((word.end - word.start) * share);
    if (left.trim()) parts[0].push({ ...word, word: left, end: time });
    if (right.trim()) parts[1].push({ ...word, word: right, start: time });
    position += word.word.length;
  }
  return parts;
}
