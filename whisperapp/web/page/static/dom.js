// Small helpers for the browser's document.

/**
 * Strings among the children become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {(Node | string)[]} children
 */
export function create(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** The elements under `root` by their data-part. @param {ParentNode} root @returns {Record<string, any>} */
export function partsOf(root) {
  return Object.fromEntries(
    [...root.querySelectorAll("[data-part]")].map((part) => [part.getAttribute("data-part"), part]),
  );
}

/** One of the page's Gradio components, or a part of one. @param {string} selector @returns {any} */
export const find = (selector) => document.querySelector(selector);

/** Resolves when the stylesheet has loaded. @param {ParentNode} parent @param {URL} url */
export function addStylesheet(parent, url) {
  return new Promise((done) =>
    parent.append(create("link", { rel: "stylesheet", href: url.href, onload: done, onerror: done })),
  );
}

/** Saves a file with no help from the server. @param {Blob} blob @param {string} name */
export function saveBlob(blob, name) {
  const href = URL.createObjectURL(blob);
  create("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Leaves the text alone if it is the same, so that a screen reader does not repeat it. @param {Node} node @param {string} text */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** A name for something made in this browser. */
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Runs `action` once at a time. Calls that come meanwhile make one more run. @param {() => Promise<unknown>} action */
export function oneAtATime(action) {
  let [last, isWaiting] = [Promise.resolve(), false];
  const run = async () => {
    isWaiting = false;
    await action();
  };
  return () => {
    if (!isWaiting) last = last.then(run, run);
    isWaiting = true;
    return last;
  };
}
