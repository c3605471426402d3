// Keys by name, such as "Ctrl+Shift+Z".

/** Command counts as Ctrl, and a letter of another script as the Latin one on its key. @param {KeyboardEvent} event */
export function keyName({ ctrlKey, metaKey, altKey, shiftKey, key = "", code, isComposing }) {
  if (isComposing) return "";
  const letter = /^[ -~]$/.test(key) ? key.toUpperCase() : key.length === 1 ? code.replace("Key", "") : key;
  return [(ctrlKey || metaKey) && "Ctrl", altKey && "Alt", shiftKey && "Shift", letter].filter(Boolean).join("+");
}
