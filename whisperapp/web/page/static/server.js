// Calls to the editor component's Python functions, and the regular check that the server still answers.
import { sleep } from "./dom.js";
import { statusParts } from "./status.js";

/**
 * What Gradio gives a custom component. A function's reply is undefined if the request failed.
 * @typedef {object} Gradio
 * @property {Record<string, (payload: string) => Promise<string | undefined>>} server
 * @property {(file: File) => Promise<{ path: string }>} upload
 * @property {(event: string) => void} trigger
 */

const PATIENCE = 8000; // Milliseconds without an answer to a check, after which the server counts as hung.
const PAUSES = { running: 100, unreachable: 500, idle: 3000 }; // Milliseconds between checks, at the least.

export class Unreachable extends Error {
  message = "the server is not answering";
}

/** @type {Gradio} */
export let gradio;
export let isReachable = true;
/** @type {Set<(error: Error) => void>} */
const waiting = new Set();
let checkNow = () => {};

/** @param {Gradio} given */
export function connect(given) {
  gradio = given;
}

/** The address at which Gradio serves a file. @param {string} path */
export function fileUrl(path) {
  return `${import.meta.url.split("/file=")[0]}/file=${path.split("/").map(encodeURIComponent).join("/")}`;
}

/** A call may take as long as it needs, for as long as the server answers its checks. @param {string} name */
export function call(name, values = {}) {
  return whileReachable(() => request(name, values));
}

/** @template T @param {() => Promise<T>} start @returns {Promise<T>} */
export function whileReachable(start) {
  return new Promise((resolve, reject) => {
    if (!isReachable) throw new Unreachable();
    waiting.add(reject);
    start()
      .then(resolve, reject)
      .finally(() => waiting.delete(reject));
  });
}

/** What Python made of a request: its result, or else the reason why it has none. @param {string} reply */
export function resultOf(reply) {
  const { result, error, status } = JSON.parse(reply);
  if (error) throw Object.assign(new Error(error), { status });
  return result;
}

/** Whether the server no longer has what was asked for. @param {any} error */
export const isGone = (error) => error.status === 404;

/** @param {string} name @param {object} values @returns {Promise<any>} */
async function request(name, values) {
  const reply = await gradio.server[name](JSON.stringify(values));
  if (reply === undefined) throw new Unreachable();
  return resultOf(reply);
}

export const pollSoon = () => checkNow();

/**
 * Asks how this browser's jobs stand, for as long as the page is open.
 * @param {() => unknown} playing The job whose recording is in use. @param {(jobs: any, isBack: boolean) => void} onNews
 */
export async function poll(playing, onNews) {
  document.addEventListener("visibilitychange", pollSoon);
  for (;;) {
    const woken = new Promise((resolve) => {
      checkNow = () => resolve(null);
    });
    // The server holds its answer until a run ends. That takes one of the few connections that all tabs share.
    const wait = isReachable && !document.hidden;
    const [timer, shortestPause] = [setTimeout(() => setReachable(false), PATIENCE), sleep(PAUSES.running)];
    const jobs = await request("job_states", { playing: playing(), wait }).catch(() => null);
    clearTimeout(timer);
    const isBack = !isReachable;
    setReachable(Boolean(jobs));
    if (jobs) onNews(jobs, isBack);
    const isFollowing = jobs?.running && !document.hidden;
    await Promise.race([woken, isFollowing ? shortestPause : sleep(jobs ? PAUSES.idle : PAUSES.unreachable)]);
  }
}

/** @param {boolean} value */
function setReachable(value) {
  isReachable = value;
  statusParts().unreachable.hidden = value;
  if (!value) for (const reject of waiting) reject(new Unreachable());
}
