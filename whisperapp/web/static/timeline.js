// The whole recording at a glance, in three lanes: where words are spoken, the segments, and what is in doubt.
import { clock, coalesced } from "./common.js";
import * as player from "./player.js";
import { isDoubtful } from "./work.js";

const STEP_SECONDS = 5;

let parts, work;

const duration = () => Math.max(work.transcript.duration, work.segments.at(-1)?.end ?? 0, 0.01);
const drawSoon = coalesced(draw, 60);

export function mount(given) {
  parts = given;
  new ResizeObserver(drawSoon).observe(parts.track);
  parts.track.onpointerdown = parts.track.onpointermove = (event) => {
    const { left, width } = parts.track.getBoundingClientRect();
    const seconds = Math.max(((event.clientX - left) / width) * duration(), 0);
    parts.track.title = clock(seconds);
    if (event.buttons === 1) player.seek(seconds);
  };
  parts.timeline.onkeydown = onKey;
  player.onTime(() => work && showPlayhead());
}

export function show(shown) {
  work = shown;
  drawSoon();
  showPlayhead();
}

function onKey(event) {
  const now = player.time();
  const targets = { ArrowLeft: now - STEP_SECONDS, ArrowRight: now + STEP_SECONDS, Home: 0, End: duration() };
  if (event.key === " ") player.toggle();
  else if (event.key in targets) player.seek(Math.max(Math.min(targets[event.key], duration()), 0));
  else return;
  event.preventDefault();
}

function showPlayhead() {
  parts.playhead.style.left = `${Math.min(player.time() / duration(), 1) * 100}%`;
  const values = { ariaValueNow: player.time(), ariaValueMax: duration(), ariaValueText: clock(player.time()) };
  Object.assign(parts.timeline, values);
}

/** The colours suit both the light and the dark theme. */
function draw() {
  if (!work) return;
  const { canvas, track } = parts;
  canvas.width = track.clientWidth * devicePixelRatio;
  canvas.height = track.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  const scale = canvas.width / duration(), height = canvas.height / 3;
  const fill = (lane, colour, spans, least = 0) => {
    pen.fillStyle = colour;
    for (const { start, end } of spans) {
      pen.fillRect(start * scale, (lane + 0.15) * height, Math.max((end - start) * scale, least), 0.7 * height);
    }
  };
  const { segments } = work;
  const words = segments.flatMap((segment) => segment.words);
  fill(0, "#94a3b8", segments.flatMap((segment) => (segment.words.length ? segment.words : [segment])));
  for (const [parity, colour] of ["#0d9488", "#2dd4bf"].entries()) {
    fill(1, colour, segments.filter((_, index) => index % 2 === parity));
  }
  // Where many words share a pixel, their colour adds up, so clusters of doubt stand out.
  fill(2, scale > 0.5 ? "#f59e0b" : "#f59e0b55", words.filter(isDoubtful), devicePixelRatio);
  fill(2, "#ef4444", segments.filter((segment) => segment.doubts.length), 2 * devicePixelRatio);
}
