// The values of the option and style controls, and what is wrong with them, shown at each field.
import { create, find, oneAtATime } from "./dom.js";
import { call } from "./server.js";

/** @import { Limits } from "./model/checks.js" */

const TYPING_PAUSE = 400; // Milliseconds.

/** As the controls hold them: the server reads them with the parser that everything else uses. */
export const settings = { options: {}, style: {} };
/** @type {{ byLanguage: Record<string, Limits>, labels: boolean } | null} From the last style that was valid. */
export let limits = null;
/** Told after each check that finds the style valid. @type {Set<() => void>} */
export const styleListeners = new Set();
/** @type {Record<string, string>} */
let problems = {};
let timer = 0;

/**
 * Takes all the controls' values, and gives those to remember.
 * @param {Record<"options" | "style" | "remembered", string[]>} names @param {unknown[]} values
 */
export function setSettings(names, values) {
  const all = [...names.options, ...names.style];
  const pick = (/** @type {string[]} */ some) =>
    Object.fromEntries(some.map((name) => [name, values[all.indexOf(name)]]));
  Object.assign(settings, { options: pick(names.options), style: pick(names.style) });
  clearTimeout(timer);
  timer = window.setTimeout(() => checkSettings().catch(() => {}), TYPING_PAUSE); // The bar tells of a lost server.
  return pick(names.remembered);
}

export const checkSettings = oneAtATime(async () => {
  const reply = await call("check_settings", settings);
  problems = reply.problems;
  limits = reply.limits ?? limits;
  showProblems();
  if (reply.limits) for (const listener of styleListeners) listener();
});

/** A value that is still being typed is not yet wrong. */
function showProblems() {
  for (const field of document.querySelectorAll("[id^=option-]")) {
    const [problem, input] = [problems[field.id.slice("option-".length)], field.querySelector("input, textarea")];
    const shown = field.querySelector(".problem");
    if (shown?.textContent === problem || (!shown && input === document.activeElement)) continue;
    shown?.remove();
    input?.setAttribute("aria-invalid", String(Boolean(problem)));
    if (problem) field.append(create("p", { className: "problem", role: "alert" }, problem));
  }
}

/** The browser's own list of suggestions takes nothing that the user did not pick. @param {string[]} languages */
export function watchSettings(languages) {
  document.body.append(
    create("datalist", { id: "languages" }, ...languages.map((value) => create("option", { value }))),
  );
  document.addEventListener("focusin", () => find("#option-language input")?.setAttribute("list", "languages"));
  document.addEventListener("focusout", () => setTimeout(showProblems));
}
