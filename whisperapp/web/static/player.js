// The player. It plays the user's own copy of the recording, with subtitles shaped by the code that shapes downloads.
import { coalesced, create } from "./common.js";
import { reporting } from "./header.js";
import { post, uploadOf } from "./server.js";
import { settings } from "./settings.js";

const REACH = 100; // Subtitles are made for this many segments each side of the playhead, so edits show quickly.

let video, noMedia, caption, work, media, subtitled, centre, triedConverting;

export const pause = () => video.pause();
export const isPlaying = () => !video.paused;
export const time = () => video.currentTime;
export const refreshSubtitles = coalesced(reporting(loadSubtitles), 250);

export function mount(parts) {
  ({ video, noMedia, caption } = parts);
  video.onerror = reporting(playConverted);
  video.onloadedmetadata = video.onemptied = showCaption;
  onTime(() => {
    if (Math.abs(currentIndex() - centre) <= REACH / 2) return;
    centre = currentIndex();
    refreshSubtitles();
  });
}

export function show(shown) {
  if (shown !== work || shown.media !== media) {
    [work, media] = [shown, shown.media];
    triedConverting = false;
    setSource(media);
    setTrack(null);
    noMedia.hidden = Boolean(media);
    video.hidden = !media;
  }
  refreshSubtitles();
}

export function onTime(listener) {
  for (const type of ["timeupdate", "seeking", "emptied"]) video.addEventListener(type, listener);
}

export function seek(seconds) {
  video.currentTime = seconds;
  video.dispatchEvent(new Event("timeupdate")); // Without a recording, the browser fires nothing.
}

export function toggle(from = time()) {
  if (isPlaying()) return pause();
  seek(from);
  video.play().catch(() => {}); // There is no recording, or a pause came first.
}

/** The last segment to have started. Browsers round a seek to the nearest microsecond or sample. */
export function currentIndex() {
  const now = time() + 0.005;
  return work?.segments.findLastIndex((segment) => segment.start <= now) ?? -1;
}

function setSource(blob) {
  URL.revokeObjectURL(video.src);
  if (blob) video.src = URL.createObjectURL(blob);
  else video.removeAttribute("src");
  video.load();
}

async function playConverted() {
  if (!media || triedConverting) return;
  triedConverting = true;
  const asked = media;
  const { track } = work.transcript;
  const sound = await (await post(`audio/playable${track ? `?track=${track}` : ""}`, uploadOf(media))).blob();
  if (media === asked) setSource(sound);
}

async function loadSubtitles() {
  if (!media) return;
  const asked = work;
  centre = currentIndex();
  const { style } = await settings();
  const transcripts = [await asked.export(Math.max(centre - REACH, 0), centre + REACH)];
  const request = { transcripts, formats: ["vtt"], style };
  const description = JSON.stringify(request);
  if (description === subtitled) return;
  const text = await (await post("render", request)).text();
  if (work === asked) setTrack(text, description);
}

function setTrack(text, description) {
  subtitled = description;
  for (const old of video.querySelectorAll("track")) {
    old.track.mode = "disabled";
    URL.revokeObjectURL(old.src);
    old.remove();
  }
  if (text === null) return showCaption();
  const src = URL.createObjectURL(new Blob([text], { type: "text/vtt" }));
  const track = create("track", { src, label: "Transcript", onload: showCaption, oncuechange: showCaption });
  video.appendChild(track).track.mode = "showing";
}

/** Browsers draw subtitles only over a picture, so for sound alone they are drawn here. */
function showCaption() {
  const isSoundOnly = video.readyState > 0 && !video.videoHeight;
  const cues = [...(video.querySelector("track")?.track.activeCues ?? [])];
  caption.textContent = cues.map((cue) => cue.getCueAsHTML().textContent).join("\n");
  caption.hidden = !isSoundOnly;
  video.classList.toggle("sound-only", isSoundOnly);
}
