// Each panel is NAME.html brought to life by NAME.js. Gradio draws a tab only once it is opened, but the panels call
// on one another, so all are built at once, and each moves into its tab when that appears.
import { create } from "./common.js";

const NAMES = ["header", "transcribe", "review", "batch", "live"];
let built;

export async function place(name, host, facts) {
  built ??= build(facts);
  host.replaceChildren((await built).find((panel) => panel.id === name));
}

async function build(facts) {
  const modules = await Promise.all(NAMES.map((name) => import(`./${name}.js`)));
  const panels = await Promise.all(NAMES.map(load));
  modules.forEach((module, index) => module.mount(panels[index], facts));
  return panels;
}

async function load(name) {
  const markup = await (await fetch(new URL(`${name}.html`, import.meta.url))).text();
  return create("div", { id: name, className: "panel", innerHTML: markup });
}
