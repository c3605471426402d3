// Find and replace. What the user types is text, never a pattern.
import { counted } from "./common.js";
import * as player from "./player.js";
import { reveal, textOf } from "./rows.js";
import { edited } from "./work.js";

const MAX_HIGHLIGHTS = 500;

let parts, work;
let matches = [], position = -1; // Each is { segment, from, to }, in the segment's trimmed text.

export function mount(given) {
  parts = given;
  for (const control of [parts.find, parts.matchCase, parts.wholeWords]) {
    control.oninput = () => {
      position = -1;
      show(work);
    };
  }
  parts.find.onkeydown = (event) => event.key === "Enter" && !event.isComposing && step(event.shiftKey ? -1 : 1);
  parts.next.onclick = () => step(1);
  parts.replace.onclick = replaceOne;
  parts.replaceAll.onclick = () => replace(matches);
}

export function show(shown) {
  work = shown;
  const pattern = currentPattern();
  const within = (segment) =>
    [...segment.text.trim().matchAll(pattern)].map((hit) => ({ segment, from: hit.index, to: hit.index + hit[0].length }));
  matches = pattern ? work.segments.flatMap(within) : [];
  position = Math.min(position, matches.length - 1);
  for (const button of [parts.next, parts.replace, parts.replaceAll]) button.disabled = !matches.length;
  showMatches();
}

function currentPattern() {
  if (!parts.find.value) return null;
  const literal = parts.find.value.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  const letter = "[\\p{L}\\p{M}\\p{N}]";
  const source = parts.wholeWords.checked ? `(?<!${letter})${literal}(?!${letter})` : literal;
  return new RegExp(source, parts.matchCase.checked ? "gu" : "giu");
}

function step(by) {
  if (!matches.length) return;
  position = position < 0 && by < 0 ? matches.length - 1 : (position + by + matches.length) % matches.length;
  player.seek(matches[position].segment.start);
  reveal(matches[position].segment);
  showMatches();
}

function replaceOne() {
  if (position < 0) step(1);
  const following = matches.length - 1 - position;
  replace([matches[position]]);
  position = matches.length - 1 - following; // The replacement may hold matches of its own; they are passed over.
  step(1);
}

function replace(chosen) {
  const texts = new Map();
  for (const { segment, from, to } of chosen.toReversed()) {
    const text = texts.get(segment) ?? segment.text.trim();
    texts.set(segment, text.slice(0, from) + parts.replacement.value + text.slice(to));
  }
  work.edit(work.segments.map((segment) => (texts.has(segment) ? edited(segment, { text: texts.get(segment) }) : segment)));
}

function showMatches() {
  const total = counted(matches.length, "match", "matches");
  parts.count.value = !parts.find.value ? "" : position < 0 ? total : `${position + 1} of ${total}`;
  const first = Math.max(position - MAX_HIGHLIGHTS / 2, 0);
  CSS.highlights?.set("found", new Highlight(...matches.slice(first, first + MAX_HIGHLIGHTS).map(rangeOf)));
  CSS.highlights?.set("chosen", new Highlight(...(position < 0 ? [] : [rangeOf(matches[position])])));
}

function rangeOf({ segment, from, to }) {
  const range = new Range();
  const nodes = document.createTreeWalker(textOf(segment), NodeFilter.SHOW_TEXT);
  for (let node, passed = 0; (node = nodes.nextNode()) && passed < to; passed += node.length) {
    if (passed <= from) range.setStart(node, Math.min(from - passed, node.length));
    range.setEnd(node, Math.min(to - passed, node.length));
  }
  return range;
}
