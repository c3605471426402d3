// The editor's buttons, keys and fields, connected to its actions.
import { create } from "../dom.js";
import { ACTIONS, contextFor, run } from "./actions.js";
import { search, showMatch } from "./find.js";
import { keyName } from "./keys.js";

/** @import { Editor } from "./editor.js" */

const FIELD_KEYS = [
  ["Enter", "In a cue's text, the next cue; in Find, the next match"],
  ["Shift+Enter", "A line break; in Find, the previous match"],
  ["Escape", "Take back what was typed; from Find, go to the match"],
  ["ArrowUp ArrowDown", "In a time, a tenth of a second; with Shift, a hundredth"],
];

/** Connects the buttons and keys, and gives a function that draws which buttons can be used. @param {Editor} editor */
export function bindControls(editor) {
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
  find.oninput = () => search(editor);
  for (const toggle of [matchCase, wholeWords]) {
    toggle.onclick = () => {
      toggle.ariaPressed = String(toggle.ariaPressed !== "true");
      search(editor);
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
