// The Live tab. Blocks go up one at a time, each holding all that was heard meanwhile, so no backlog of requests grows.
import { create, holdPage, partsOf } from "./common.js";
import { notify, reporting } from "./header.js";
import { record } from "./microphone.js";
import { keep, review } from "./review.js";
import { listen, post } from "./server.js";
import { settings } from "./settings.js";
import { Work } from "./work.js";

const BLOCK_MILLISECONDS = 200;
const MAX_BLOCK_SECONDS = 30;

let parts, session;

export function mount(element) {
  parts = partsOf(element);
  parts.toggle.onclick = reporting(() => (session ? stop() : run()));
  holdPage(() => session);
}

function stop() {
  session.stopping = true;
  parts.status.textContent = "Finishing";
  if (!session.transcript) session.connection.abort();
}

async function run() {
  session = { connection: new AbortController(), heard: [], seconds: 0 };
  notify("");
  showListening(true);
  try {
    session.microphone = await record();
    const { token, transcript } = await connect();
    await capture(session.microphone.stream);
    session.microphone.start();
    session.transcript = transcript;
    parts.settled.replaceChildren();
    parts.status.textContent = "Listening";
    parts.hint.hidden = true;
    await caption(token);
  } catch (error) {
    if (error.name !== "AbortError") throw error;
  } finally {
    await finish();
  }
}

async function connect() {
  const body = JSON.stringify((await settings()).options);
  parts.status.textContent = "Loading the model";
  return new Promise((onEvent, reject) => {
    listen("live", body, { signal: session.connection.signal, onEvent }).catch(reject);
  });
}

async function capture(stream) {
  const context = (session.context = new AudioContext());
  await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
  const node = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  const { heard } = session;
  node.port.onmessage = ({ data }) => heard.push(data);
  context.createMediaStreamSource(stream).connect(node);
  stream.getTracks()[0].onended = stop; // It was unplugged.
}

async function caption(token) {
  const { heard, context } = session;
  for (let last = false; !last; ) {
    const pause = new Promise((resolve) => setTimeout(resolve, BLOCK_MILLISECONDS));
    if (session.stopping && context.state !== "closed") await context.close();
    const blocks = heard.splice(0, (MAX_BLOCK_SECONDS * context.sampleRate) / (heard[0]?.length ?? 1));
    last = context.state === "closed" && !heard.length;
    const block = new Blob(blocks);
    session.seconds += block.size / 2 / context.sampleRate;
    parts.level.value = Math.sqrt(Math.max(0, ...(blocks.at(-1) ?? [])) / 32767);
    showCaptions(await (await post(`live/${token}?rate=${context.sampleRate}&last=${last}`, block)).json());
    await pause;
  }
}

function showCaptions({ settled, tentative }) {
  const { captions } = parts;
  const isFollowing = captions.scrollHeight - captions.scrollTop - captions.clientHeight < 60;
  session.transcript.segments.push(...settled);
  parts.settled.append(...settled.map((segment) => create("span", {}, segment.text)));
  parts.tentative.textContent = tentative;
  if (isFollowing) captions.scrollTop = captions.scrollHeight;
}

/** Whatever ended the session, its text and its sound go to the Review tab. */
async function finish() {
  const { connection, context, microphone, transcript, seconds } = session;
  connection.abort();
  if (context && context.state !== "closed") context.close();
  const media = await microphone?.stop();
  session = null;
  showListening(false);
  if (!transcript?.segments.length) return;
  Object.assign(transcript, { duration: seconds, language: transcript.segments[0].language });
  const work = new Work({ name: media.name, transcript: { ...transcript, segments: joined(transcript.segments) }, media });
  keep(work);
  parts.review.onclick = () => review(work);
  parts.review.hidden = false;
}

/** Text settles a few words at a time; for editing, the pieces are joined up to a sentence's end or a pause. */
function joined(pieces) {
  const segments = [];
  for (const piece of pieces) {
    const last = segments.at(-1);
    if (!last || /\p{STerm}\P{L}*$/u.test(last.text) || piece.start - last.end > 1 || piece.end - last.start > 15) {
      segments.push({ ...piece });
    } else {
      for (const key of ["text", "words", "tokens", "doubts"]) last[key] = last[key].concat(piece[key]);
      last.end = piece.end;
    }
  }
  return segments;
}

function showListening(isOn) {
  parts.toggle.textContent = isOn ? "Stop" : "Start listening";
  parts.toggle.classList.toggle("recording", isOn);
  parts.level.hidden = !isOn;
  parts.review.hidden = true;
  parts.status.textContent = isOn ? "Waiting for the microphone" : "";
}
