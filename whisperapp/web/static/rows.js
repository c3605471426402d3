// The list of segments. Groups of rows out of sight are not laid out (see review.css), and only changed rows are redrawn.
import { clock, create, parseClock } from "./common.js";
import * as player from "./player.js";
import { withTime } from "./times.js";
import { edited, hasDoubt, isDoubtful } from "./work.js";

const GROUP_ROWS = 50;

const rowOf = new WeakMap();
let list, template, work, playing, tabbable, lastDoubt;
let typing = null; // { row, before, hasEdited }: one visit to a text is one step of undo, timed from how it began.

export const textOf = (segment) => rowOf.get(segment).querySelector(".text");

export function mount(parts) {
  ({ list } = parts);
  template = parts.row.content.firstElementChild;
  const handlers = { click: onClick, focusin: onFocus, focusout: onBlur, input: onType, change: onTimes, keydown: onKey };
  for (const [type, handle] of Object.entries(handlers)) {
    list.addEventListener(type, (event) => event.target.closest("li") && handle(event.target.closest("li"), event));
  }
  parts.nextDoubt.onclick = goToNextDoubt;
  player.onTime(highlight);
}

export function show(shown) {
  work = shown;
  const rows = work.segments.map(rowFor);
  const focused = document.activeElement;
  const groups = Math.ceil(rows.length / GROUP_ROWS);
  while (list.children.length < groups) list.append(create("ol"));
  [...list.children].forEach((group, index) => fill(group, rows.slice(index * GROUP_ROWS, (index + 1) * GROUP_ROWS)));
  while (list.children.length > groups) list.lastChild.remove();
  if (focused !== document.activeElement) focused.focus(); // Its row has moved.
  if (!tabbable?.isConnected && rows.length) makeTabbable(rows[0]);
  highlight();
}

function fill(group, rows) {
  for (const row of [...group.children]) if (!rows.includes(row)) row.remove();
  let next = group.firstChild;
  for (const row of rows) {
    if (row === next) next = next.nextSibling;
    else group.insertBefore(row, next);
  }
}

export function reveal(segment) {
  const row = rowOf.get(segment).getBoundingClientRect();
  const view = list.getBoundingClientRect();
  if (row.top < view.top || row.bottom > view.bottom) list.scrollTop += row.top - view.top - view.height / 3;
}

function beside(row, by) {
  return rowOf.get(work.segments[work.segments.indexOf(row.segment) + by]);
}

function rowFor(segment) {
  let row = rowOf.get(segment);
  if (!row) rowOf.set(segment, (row = template.cloneNode(true)));
  if (row.segment !== segment || (row.words !== segment.words && row !== typing?.row)) draw(row, segment);
  return row;
}

function draw(row, segment) {
  Object.assign(row, { segment, words: segment.words });
  for (const input of row.querySelectorAll("input")) input.value = clock(segment[input.name], 2);
  const text = row.querySelector(".text");
  text.replaceChildren(...marked(segment));
  text.lang = segment.language ?? "";
  text.dataset.note = [segment.speaker, ...segment.doubts].filter(Boolean).join(" · ");
  row.classList.toggle("doubtful", segment.doubts.length > 0);
}

/** The trimmed text, with its doubtful words in <mark>. */
function marked({ text, words }) {
  const shown = text.trim();
  const nodes = [];
  let drawn = 0, from = 0;
  for (const word of words) {
    const letters = word.word.trim();
    const at = shown.indexOf(letters, from);
    if (at < 0) break;
    from = at + letters.length;
    if (!isDoubtful(word)) continue;
    nodes.push(shown.slice(drawn, at), create("mark", { title: `${Math.round(100 * word.probability)}% sure` }, letters));
    drawn = from;
  }
  return [...nodes, shown.slice(drawn)];
}

/** Gives a row another segment without redrawing it, which would move the caret. */
function change(row, segment, continued = false, segments = work.segments) {
  const old = row.segment;
  rowOf.delete(old);
  rowOf.set(segment, Object.assign(row, { segment }));
  work.edit(segments.with(segments.indexOf(old), segment), continued);
}

function onFocus(row, { target }) {
  makeTabbable(row);
  if (target.matches(".text")) typing = { row, before: row.segment, hasEdited: false };
}

function onBlur(row, { target }) {
  if (!target.matches(".text") || document.activeElement === target) return; // Only the window lost the focus.
  typing = null;
  if (row.words !== row.segment.words) draw(row, row.segment);
}

function onType(row, { target }) {
  if (!target.matches(".text")) return target.setCustomValidity("");
  typing ??= { row, before: row.segment, hasEdited: false };
  change(row, edited(typing.before, { text: target.textContent }), typing.hasEdited);
  typing.hasEdited = true;
}

function onTimes(row, { target }) {
  const { problem, segment, segments } = withTime(work.transcript, row.segment, target.name, parseClock(target.value));
  target.setCustomValidity(problem ?? "");
  if (target.reportValidity()) change(row, segment, false, segments);
}

function onClick(row, { target }) {
  if (target.name === "insert") insertAfter(row.segment);
  else if (target.name === "remove") remove(row);
  else if (row !== playing || target === row) player.seek(row.segment.start);
}

function onKey(row, event) {
  const { key, target } = event;
  if (event.isComposing) return;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) player.toggle(row.segment.start);
  else if (key === "Enter" && !event.shiftKey && target.matches(".text")) goTo(beside(row, 1) ?? row);
  else if (key === "ArrowDown" && event.altKey) goTo(beside(row, 1) ?? row);
  else if (key === "ArrowUp" && event.altKey) goTo(beside(row, -1) ?? row);
  else if (key === "Escape") takeBack(row, target);
  else return;
  event.preventDefault();
}

function takeBack(row, target) {
  if (typing?.hasEdited) change(row, typing.before, true);
  target.setCustomValidity?.("");
  draw(row, row.segment);
}

function insertAfter({ end, language, speaker }) {
  const following = work.segments.find((segment) => segment.start >= end)?.start ?? work.transcript.duration;
  const length = following - end > 0.2 ? Math.min(following - end, 2) : 1;
  const blank = { start: end, end: end + length, text: " ", language, speaker, words: [], doubts: [] };
  work.edit([blank, ...work.segments]);
  goTo(rowOf.get(blank));
}

function remove(row) {
  const neighbour = beside(row, 1) ?? beside(row, -1);
  work.edit(work.segments.filter((segment) => segment !== row.segment));
  neighbour?.querySelector(".text").focus();
}

function goToNextDoubt() {
  const doubtful = work.segments.filter(hasDoubt);
  const isAhead = (segment) => segment.start > player.time() - 0.005 && rowOf.get(segment) !== lastDoubt;
  goTo((lastDoubt = rowOf.get(doubtful.find(isAhead) ?? doubtful[0])));
}

function goTo(row) {
  player.seek(row.segment.start);
  reveal(row.segment);
  row.querySelector(".text").focus({ preventScroll: true });
}

/** One row at a time is in the tab order, so that Tab leaves a long list. */
function makeTabbable(row) {
  for (const [each, index] of [[tabbable, -1], [row, 0]]) {
    for (const control of each?.querySelectorAll("[tabindex]") ?? []) control.tabIndex = index;
  }
  tabbable = row;
}

function highlight() {
  const segment = work?.segments[player.currentIndex()];
  const row = segment && player.time() <= segment.end ? rowOf.get(segment) : undefined;
  if (row === playing) return;
  playing?.removeAttribute("aria-current");
  row?.setAttribute("aria-current", "true");
  playing = row;
  if (row && !typing?.hasEdited) reveal(segment); // Playback does not scroll away from a correction.
}
