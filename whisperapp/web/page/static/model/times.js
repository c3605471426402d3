// Times are whole milliseconds, as subtitle files hold them.

export const MAX_TIME = 1000 * 3600_000; // The longest transcript that the server reads.

/** @param {number} seconds */
export const milliseconds = (seconds) => Math.round(seconds * 1000);

/** As 01:02.345, with hours where there are some. @param {number} time */
export function formatTime(time) {
  const rest = new Date(time).toISOString().slice(14, 23);
  return time < 3600_000 ? rest : `${Math.floor(time / 3600_000)}:${rest}`;
}

/** To the second. @param {number} time */
export const formatClock = (time) => formatTime(time).slice(0, -4);

/** Reads 29.2, 1:02,5 or -0:01:02.345; anything else is null. @param {string} text */
export function parseTime(text) {
  const plain = text.normalize("NFKC").trim().replace("−", "-").replace(",", ".");
  const found = /^([+-]?)((?:\d+:){0,2}(?:\d+\.?\d*|\.\d+))$/.exec(plain);
  if (!found) return null;
  const parts = found[2].split(":").map(Number);
  if (parts.slice(1).some((part) => part >= 60)) return null;
  const time = milliseconds(parts.reduce((sum, part) => sum * 60 + part));
  return found[1] === "-" ? -time : time;
}
