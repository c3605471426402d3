// All that can be done in the editor, in one table that its buttons, its keys and its list of keys are made from.
import { counted, create } from "../dom.js";
import { saveRecording } from "../microphone.js";
import * as commands from "../model/commands.js";
import { doubtsIn, matchesIn, nextPlace, queryOf } from "../model/search.js";
import { parseTime } from "../model/times.js";
import { call } from "../server.js";
import { settings } from "../settings.js";
import { NOTHING_YET } from "../work.js";

/**
 * @import { Cue } from "../model/cue.js"
 * @import { Change, CueDocument } from "../model/document.js"
 * @import { Work } from "../work.js"
 * @import { Editor } from "./editor.js"
 * @typedef {{ editor: Editor, work: Work, document: CueDocument, cue: Cue, index: number }} Context
 * @typedef {object} Action
 * @property {string} label
 * @property {string[]} [keys] Ctrl stands for Command too.
 * @property {(context: Context) => unknown} [needs] Whether it can be done now; by default, if there is a cue.
 * @property {boolean} [repeats] Whether a held key or a double click does it again.
 * @property {(context: Context) => unknown} run
 */

const always = () => true;
const hasEnded = (/** @type {Context} */ { work, cue }) => cue && !work.entry.received;

/** @type {Record<string, Action>} */
const ACTIONS = {
  next: {
    label: "Next cue",
    keys: ["Alt+ArrowDown"],
    repeats: true,
    run: ({ editor, index }) => editor.goTo(editor.cues[index + 1]),
  },
  previous: {
    label: "Previous cue",
    keys: ["Alt+ArrowUp"],
    repeats: true,
    run: ({ editor, index }) => editor.goTo(editor.cues[index - 1]),
  },
  playCue: { label: "Play cue", keys: ["Ctrl+Enter"], run: ({ editor, cue }) => editor.player.toggle(cue) },
  playOn: { label: "Play on", keys: ["Ctrl+Shift+Enter"], needs: always, run: ({ editor }) => editor.player.toggle() },
  slower: { label: "Slower", keys: ["Alt+PageDown"], needs: always, run: ({ editor }) => editor.player.stepRate(-1) },
  faster: { label: "Faster", keys: ["Alt+PageUp"], needs: always, run: ({ editor }) => editor.player.stepRate(1) },
  startHere: {
    label: "Start at the playhead",
    keys: ["Ctrl+,"],
    run: ({ editor, cue }) => editor.edit(() => commands.setTimes(cue, editor.player.time, cue.end)),
  },
  endHere: {
    label: "End at the playhead",
    keys: ["Ctrl+."],
    run: ({ editor, cue }) => editor.edit(() => commands.setTimes(cue, cue.start, editor.player.time)),
  },
  split: {
    label: "Split",
    keys: ["Alt+Enter"],
    run: ({ editor, document, cue }) =>
      editAndGo(editor, () => commands.split(document, cue, editor.list.selection?.from ?? 0), 0),
  },
  merge: {
    label: "Merge",
    keys: ["Ctrl+J"],
    run: ({ editor, document, cue }) => editAndGo(editor, () => commands.mergeWithNext(document, cue), cue.text.length),
  },
  insertAbove: {
    label: "Add above",
    keys: ["Alt+Shift+ArrowUp"],
    needs: always,
    run: ({ editor, document, index }) => editAndGo(editor, () => commands.insert(document, Math.max(index, 0))),
  },
  insertBelow: {
    label: "Add below",
    keys: ["Alt+Shift+ArrowDown"],
    needs: always,
    run: ({ editor, document, index }) => editAndGo(editor, () => commands.insert(document, index + 1)),
  },
  remove: {
    label: "Delete",
    keys: ["Ctrl+D"],
    run({ editor, cue, index }) {
      editor.edit(() => commands.remove(cue));
      editor.goTo(editor.cues[index] ?? editor.cues.at(-1));
    },
  },
  nextUnsure: { label: "Next unsure", keys: ["F8"], repeats: true, run: ({ editor }) => goToUnsure(editor, 1) },
  previousUnsure: {
    label: "Previous unsure",
    keys: ["Shift+F8"],
    repeats: true,
    run: ({ editor }) => goToUnsure(editor, -1),
  },
  accept: { label: "Accept", keys: ["F9"], needs: ({ cue }) => cue && doubtsIn(cue).length, run: accept },
  undo: {
    label: "Undo",
    keys: ["Ctrl+Z"],
    repeats: true,
    needs: ({ document }) => document.canUndo,
    run: ({ editor, document }) => showReversal(editor, document.undo()),
  },
  redo: {
    label: "Redo",
    keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
    repeats: true,
    needs: ({ document }) => document.canRedo,
    run: ({ editor, document }) => showReversal(editor, document.redo()),
  },
  find: {
    label: "Find",
    keys: ["Ctrl+F"],
    needs: ({ editor }) => !editor.reading.isShown, // There the browser's own search works.
    run: ({ editor }) => editor.parts.find.select(),
  },
  replace: { label: "Replace", repeats: true, needs: ({ editor }) => editor.query, run: replaceOne },
  replaceAll: { label: "Replace all", needs: ({ editor }) => editor.query, run: replaceAll },
  shiftAll: { label: "Shift all", run: ({ editor }) => shift(editor, editor.cues) },
  shiftRest: { label: "Shift from this cue", run: ({ editor, index }) => shift(editor, editor.cues.slice(index)) },
  rename: { label: "Rename", needs: ({ editor }) => editor.parts.speaker.value, run: rename },
  cutAgain: { label: "Cut the cues again", needs: hasEnded, run: cutAgain },
  discard: {
    label: "Discard edits",
    needs: ({ work }) => work.isEdited && work.entry.origin === "run" && !work.entry.received,
    run: discard,
  },
  saveCopy: { label: "Save a copy", keys: ["Ctrl+S"], run: ({ editor }) => editor.saveCopy() },
  saveRecording: {
    label: "Save the recording",
    needs: ({ work }) => work.entry.media,
    run: ({ work }) => saveRecording(work),
  },
};

const FIELD_KEYS = [
  ["Enter", "In a cue's text, the next cue; in Find, the next match"],
  ["Shift+Enter", "A line break; in Find, the previous match"],
  ["Escape", "Take back what was typed; from Find, go to the match"],
  ["ArrowUp ArrowDown", "In a time, a tenth of a second; with Shift, a hundredth"],
];

/** Connects the buttons and keys, and gives a function that draws which buttons can be used. @param {Editor} editor */
export function bindActions(editor) {
  const { root, parts } = editor;
  const buttons = /** @type {HTMLButtonElement[]} */ ([...root.querySelectorAll("[data-action]")]);
  const actionOf = (/** @type {HTMLElement} */ button) => ACTIONS[button.dataset.action ?? ""];
  for (const button of buttons) {
    const { label, keys, repeats } = actionOf(button);
    Object.assign(button, { textContent: label, title: shown(keys?.[0] ?? "") });
    button.onclick = ({ detail }) => (repeats || detail < 2) && run(editor, actionOf(button));
  }
  const described = Object.values(ACTIONS).flatMap(({ keys, label }) => (keys ? [[keys[0], label]] : []));
  for (const [key, label] of [...FIELD_KEYS, ...described]) {
    parts.keys.append(create("dt", {}, create("kbd", {}, shown(key))), create("dd", {}, label));
  }
  addEventListener("keydown", (event) => onKey(editor, event));
  // The browser's own history knows only the fields' text, and would fight ours.
  root.addEventListener("beforeinput", (event) => {
    const name = { historyUndo: "undo", historyRedo: "redo" }[/** @type {InputEvent} */ (event).inputType];
    if (!name) return;
    event.preventDefault();
    run(editor, ACTIONS[name]);
  });
  bindFields(editor);
  // A disabled button would drop the focus, so these only say that they are.
  return () => {
    for (const button of buttons) button.ariaDisabled = String(!contextFor(editor, actionOf(button)));
  };
}

/** @param {Editor} editor */
function bindFields(editor) {
  const { find, replacement, matchCase, wholeWords, amount, newName } = editor.parts;
  const search = () => {
    const how = { matchCase: matchCase.ariaPressed === "true", wholeWords: wholeWords.ariaPressed === "true" };
    editor.query = queryOf(find.value, how);
    const count = allMatches(editor).length;
    editor.say(editor.query ? `${count.toLocaleString("en")} ${count === 1 ? "match" : "matches"}` : "");
    editor.draw();
  };
  find.oninput = search;
  for (const toggle of [matchCase, wholeWords]) {
    toggle.onclick = () => {
      toggle.ariaPressed = String(toggle.ariaPressed !== "true");
      search();
    };
  }
  /** @type {[HTMLElement, Record<string, () => unknown>][]} */
  const keys = [
    [find, { Enter: () => showMatch(editor, 1), "Shift+Enter": () => showMatch(editor, -1) }],
    [replacement, { Enter: () => run(editor, ACTIONS.replace) }],
    [amount, { Enter: () => run(editor, ACTIONS.shiftAll) }],
    [newName, { Enter: () => run(editor, ACTIONS.rename) }],
  ];
  for (const [field, actions] of keys) {
    field.onkeydown = (event) => {
      const action = { ...actions, Escape: () => editor.goTo(editor.current) }[keyName(event)];
      if (!action) return;
      event.preventDefault();
      action();
    };
  }
}

/** As in the table of actions. A letter of another script counts as the Latin one on its key. @param {KeyboardEvent} event */
export function keyName({ ctrlKey, metaKey, altKey, shiftKey, key = "", code, isComposing }) {
  if (isComposing) return "";
  const letter = /^[ -~]$/.test(key) ? key.toUpperCase() : key.length === 1 ? code.replace("Key", "") : key;
  return [(ctrlKey || metaKey) && "Ctrl", altKey && "Alt", shiftKey && "Shift", letter].filter(Boolean).join("+");
}

/** @param {string} key */
const shown = (key) => key.replace("ArrowUp", "↑").replace("ArrowDown", "↓").replace("Escape", "Esc");

/** Keys work wherever the focus is while the editor shows, but for the page's own fields. @param {Editor} editor @param {KeyboardEvent} event */
function onKey(editor, event) {
  const isElsewhere = event.target instanceof Element && event.target.matches("input, textarea");
  if (event.defaultPrevented || isElsewhere || !editor.parts.editor.checkVisibility()) return;
  const action = Object.values(ACTIONS).find(({ keys }) => keys?.includes(keyName(event)));
  if (!action || (action === ACTIONS.find && editor.reading.isShown)) return;
  event.preventDefault();
  if (action.repeats || !event.repeat) run(editor, action);
}

/** @param {Editor} editor @param {Action} action @returns {Context | null} */
function contextFor(editor, { needs = ({ cue }) => cue }) {
  const { work, current, cues } = editor;
  const cue = /** @type {Cue} */ (current);
  const context = work && { editor, work, document: work.document, cue, index: cues.indexOf(cue) };
  return context && needs(context) ? context : null;
}

/** @param {Editor} editor @param {Action} action */
async function run(editor, action) {
  editor.list.commit();
  const context = contextFor(editor, action);
  try {
    if (context) await action.run(context);
  } catch (error) {
    editor.say(`${action.label}: ${/** @type {Error} */ (error).message}.`, true);
  }
}

/** Edits, then goes to the last cue that the edit made. @param {Editor} editor @param {() => Change} command @param {number} [caret] */
function editAndGo(editor, command, caret) {
  const change = editor.edit(command);
  if (change) editor.goTo(change.added.at(-1), caret);
}

/** @param {Editor} editor @param {Change | null} change */
function showReversal(editor, change) {
  editor.say("");
  if (!change || change.added.length > 2) return;
  editor.select(change.added[0]);
  editor.list.reveal();
}

/** @param {Editor} editor @param {1 | -1} step */
function goToUnsure(editor, step) {
  const place = nextPlace(editor.cues, editor.cues.flatMap(doubtsIn), editor.list.selection, step);
  if (place) editor.goTo(place.cue, place.from, place.to);
  else editor.say("Nothing unsure is left.");
}

/** Accepts the selected doubt, or the one at the caret, or else the cue's first; then goes on. @param {Context} context */
function accept({ editor, cue }) {
  const { from = 0, to = 0 } = editor.list.selection ?? {};
  const doubts = doubtsIn(cue);
  const selected = doubts.find((each) => each.from === from && each.to === to);
  const { index } = selected ?? doubts.findLast((each) => each.from <= from && from <= each.to) ?? doubts[0];
  editor.edit(() => commands.accept(cue, index));
  goToUnsure(editor, 1);
}

/** @param {Editor} editor */
const allMatches = ({ cues, query }) => (query ? cues.flatMap((cue) => matchesIn(cue, query)) : []);

/** Selects a match, and leaves the focus where it is. @param {Editor} editor @param {1 | -1} step */
function showMatch(editor, step) {
  const matches = allMatches(editor);
  const match = nextPlace(editor.cues, matches, editor.list.selection, step);
  if (!match) return editor.say("No matches");
  editor.select(match.cue);
  editor.list.reveal();
  editor.list.setSelection(match.from, match.to);
  editor.say(`Match ${matches.indexOf(match) + 1} of ${matches.length.toLocaleString("en")}`);
}

/** Replaces the selected match, if there is one, and selects the next. @param {Context} context */
function replaceOne({ editor, cue }) {
  const { selection } = editor.list;
  const text = editor.parts.replacement.value;
  const match =
    cue && matchesIn(cue, editor.query).find(({ from, to }) => from === selection?.from && to === selection.to);
  if (match) {
    editor.edit(() => commands.replace([match], text));
    editor.list.setSelection(match.from + text.length);
  }
  showMatch(editor, 1);
}

/** @param {Context} context */
function replaceAll({ editor }) {
  const matches = allMatches(editor);
  editor.edit(() => commands.replace(matches, editor.parts.replacement.value));
  editor.say(`Replaced ${matches.length.toLocaleString("en")}.`);
}

/** @param {Editor} editor @param {readonly Cue[]} cues */
function shift(editor, cues) {
  const amount = parseTime(editor.parts.amount.value);
  if (!amount) editor.say("Type the seconds to shift by, such as 2 or -1.5.", true);
  else if (editor.edit(() => commands.shift(cues, amount)))
    editor.say(`Shifted ${counted(cues.length, "cue")} by ${amount / 1000} s.`);
}

/** @param {Context} context */
function rename({ editor, document }) {
  const { speaker, newName } = editor.parts;
  const change = editor.edit(() => commands.renameSpeaker(document, speaker.value, newName.value));
  if (!change) return;
  editor.say(`Renamed the speaker of ${counted(change.added.length, "cue")}.`);
  newName.value = "";
}

/** @param {Context} context */
async function cutAgain(context) {
  const asked = call("cut", { transcript: context.work.transcript, style: settings.style });
  await replaceCues(context, asked, "Cut the cues again in the subtitle style.");
}

/** @param {Context} context */
async function discard(context) {
  const asked = call("read_job", { job: context.work.entry.job, skip: NOTHING_YET, style: settings.style });
  const whole = asked.then((reply) => reply.whole);
  await replaceCues(context, whole, "Discarded the edits.");
}

/** @param {Context} context @param {Promise<any>} transcript @param {string} message */
async function replaceCues({ editor, work, document }, transcript, message) {
  const { cues } = document;
  const added = work.cuesOf(await transcript);
  if (document.cues !== cues) throw new Error("the text was edited meanwhile, so try again");
  document.edit(commands.replaceCues(document, added));
  editor.say(`${message} Undo takes it back.`);
}
