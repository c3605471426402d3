// All that can be done in the editor, in one table that its buttons, its keys and its list of keys are made from.
import { counted } from "../dom.js";
import { saveRecording } from "../microphone.js";
import * as commands from "../model/commands.js";
import { doubtsIn, nextPlace } from "../model/search.js";
import { parseTime } from "../model/times.js";
import { call } from "../server.js";
import { settings } from "../settings.js";
import { NOTHING_YET } from "../work.js";
import { replaceAll, replaceOne } from "./find.js";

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

/** @type {Record<string, Action>} */
export const ACTIONS = {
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
    run: ({ editor, document }) => showChanged(editor, document.undo()),
  },
  redo: {
    label: "Redo",
    keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
    repeats: true,
    needs: ({ document }) => document.canRedo,
    run: ({ editor, document }) => showChanged(editor, document.redo()),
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
  cutAgain: { label: "Cut the cues again", needs: ({ work, cue }) => cue && !work.isArriving, run: cutAgain },
  discard: {
    label: "Discard edits",
    needs: ({ work }) => work.isEdited && work.entry.origin === "run" && !work.isArriving,
    run: discard,
  },
  saveCopy: { label: "Save a copy", keys: ["Ctrl+S"], run: ({ editor }) => editor.saveCopy() },
  saveRecording: {
    label: "Save the recording",
    needs: ({ work }) => work.entry.media,
    run: ({ work }) => saveRecording(work),
  },
};

/** What an action works on, or null if it cannot be done now. @param {Editor} editor @param {Action} action @returns {Context | null} */
export function contextFor(editor, { needs = ({ cue }) => cue }) {
  const { work, current, cues } = editor;
  const cue = /** @type {Cue} */ (current);
  const context = work && { editor, work, document: work.document, cue, index: cues.indexOf(cue) };
  return context && needs(context) ? context : null;
}

/** @param {Editor} editor @param {Action} action */
export async function run(editor, action) {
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

/** Shows the cue that an undo or a redo has changed, unless it changed many. @param {Editor} editor @param {Change | null} change */
function showChanged(editor, change) {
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
