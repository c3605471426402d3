// Small helpers that every panel uses. Users' text only ever enters the page as a text node.

export function partsOf(element) {
  return Object.fromEntries([...element.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]));
}

export function create(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function showTab(name) {
  document.getElementById(`${name}-tab-button`).click();
}

export function clock(seconds, decimals = 0) {
  const iso = new Date(Math.round(seconds * 10 ** decimals) * 10 ** (3 - decimals)).toISOString();
  const hours = Math.floor(seconds / 3600 + 0.5 / 3600 / 10 ** decimals);
  return (hours ? `${hours}:` : "") + iso.slice(14, decimals ? 20 + decimals : 19);
}

/** Seconds from "83.5", "1:23.5" or "0:01:23,500"; NaN from anything else. */
export function parseClock(text) {
  if (!/^(\d+:){0,2}\d+([.,]\d*)?$/.test(text.trim())) return NaN;
  return text.replace(",", ".").split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0);
}

export function counted(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  create("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function onFiles(chooser, take, zone = chooser.parentElement) {
  chooser.addEventListener("change", () => {
    const files = [...chooser.files];
    chooser.value = ""; // So that the same file can be chosen again.
    if (files.length) take(files);
  });
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    if (event.dataTransfer.files.length) take([...event.dataTransfer.files]);
  });
}

// A file dropped beside a zone would replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

/** The browser asks before leaving the page while `wouldLoseSomething()`. */
export function holdPage(wouldLoseSomething) {
  addEventListener("beforeunload", (event) => wouldLoseSomething() && event.preventDefault());
}

/** Runs `task` a moment after the last call, and never twice at once. */
export function coalesced(task, milliseconds) {
  let timer, running = Promise.resolve();
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => (running = running.then(task, task)), milliseconds);
  };
}
