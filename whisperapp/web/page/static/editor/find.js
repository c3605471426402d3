// Find and replace.
import { replace } from "../model/commands.js";
import { matchesIn, nextPlace, queryOf } from "../model/search.js";

/**
 * @import { Context } from "./actions.js"
 * @import { Editor } from "./editor.js"
 */

/** @param {Editor} editor */
const allMatches = ({ cues, query }) => (query ? cues.flatMap((cue) => matchesIn(cue, query)) : []);

/** Marks and counts the matches of what is typed in Find. @param {Editor} editor */
export function search(editor) {
  const { find, matchCase, wholeWords } = editor.parts;
  const how = { matchCase: matchCase.ariaPressed === "true", wholeWords: wholeWords.ariaPressed === "true" };
  editor.query = queryOf(find.value, how);
  const count = allMatches(editor).length;
  editor.say(editor.query ? `${count.toLocaleString("en")} ${count === 1 ? "match" : "matches"}` : "");
  editor.draw();
}

/** Selects a match, and leaves the focus where it is. @param {Editor} editor @param {1 | -1} step */
export function showMatch(editor, step) {
  const matches = allMatches(editor);
  const match = nextPlace(editor.cues, matches, editor.list.selection, step);
  if (!match) return editor.say("No matches");
  editor.select(match.cue);
  editor.list.reveal();
  editor.list.setSelection(match.from, match.to);
  editor.say(`Match ${matches.indexOf(match) + 1} of ${matches.length.toLocaleString("en")}`);
}

/** Replaces the selected match, if there is one, and selects the next. @param {Context} context */
export function replaceOne({ editor, cue }) {
  const { selection } = editor.list;
  const text = editor.parts.replacement.value;
  const match =
    cue && matchesIn(cue, editor.query).find(({ from, to }) => from === selection?.from && to === selection.to);
  if (match) {
    editor.edit(() => replace([match], text));
    editor.list.setSelection(match.from + text.length);
  }
  showMatch(editor, 1);
}

/** @param {Context} context */
export function replaceAll({ editor }) {
  const matches = allMatches(editor);
  editor.edit(() => replace(matches, editor.parts.replacement.value));
  editor.say(`Replaced ${matches.length.toLocaleString("en")}.`);
}
