// The bar above the tabs: the latest message, and the state of the server and the microphone.
import { create, find, partsOf, write } from "./dom.js";

/** @typedef {{ label: string, run: () => unknown }} Offer */

export const statusParts = () => partsOf(find("#status"));

/** Replaces the last message; an empty one only clears it. @param {string} text @param {{ isError?: boolean, offer?: Offer }} how */
export function notify(text, { isError = false, offer } = {}) {
  const { notice, message, offers, dismiss } = statusParts();
  write(message, text.charAt(0).toUpperCase() + text.slice(1));
  offers.replaceChildren(...(offer ? [create("button", { onclick: reporting(offer.run) }, offer.label)] : []));
  dismiss.onclick = () => notify("");
  notice.classList.toggle("error", isError);
  notice.hidden = !text;
}

/** @param {unknown} error */
export const report = (error) => notify(error instanceof Error ? error.message : String(error), { isError: true });

/**
 * Wraps something that the user asks for: the last message goes, and a failure is shown.
 * @template {any[]} Values @template Result @param {(...values: Values) => Result} action
 */
export function reporting(action) {
  return async (/** @type {Values} */ ...values) => {
    notify("");
    try {
      return await action(...values);
    } catch (error) {
      report(error);
    }
  };
}

/** @param {"transcribe" | "live" | "edit" | "recent"} name */
export function showTab(name) {
  find(`#${name}-tab-button`)?.click();
}

/** Whether a jump to another tab would cut off the user's typing. */
export const isTyping = () => document.activeElement?.matches("textarea, input[type=text]") ?? false;
