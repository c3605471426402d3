// The current values of Gradio's controls, as { options, style }. page.py wires both ends.

const asking = Promise.withResolvers();
const waiting = [];

export const connect = asking.resolve;

export async function settings() {
  const ask = await asking.promise;
  return new Promise((resolve) => {
    waiting.push(resolve);
    ask();
  });
}

export function deliver(groups, values) {
  const named = (names) => Object.fromEntries(names.map((name) => [name, values.shift()]));
  const current = { options: named(groups.options), style: named(groups.style) };
  for (const resolve of waiting.splice(0)) resolve(current);
}
