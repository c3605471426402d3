// What a newly typed time means for a segment and its neighbours.
import { clock } from "./common.js";
import { edited } from "./work.js";

/** Gives { problem }, or the changed `segment` and all `segments` with the neighbours trimmed to make room for it. */
export function withTime({ segments, duration }, old, side, time) {
  if (Number.isNaN(time)) return { problem: "Write a time as 1:23.45." };
  if (duration && time > duration + 0.005) return { problem: `The recording ends at ${clock(duration, 2)}.` };
  let { start, end } = { ...old, [side]: time };
  // A time that passes the other one takes it along, which moves the segment.
  if (start >= end && side === "start") end = Math.min(start + old.end - old.start, duration || Infinity);
  else if (start >= end) start = Math.max(end - (old.end - old.start), 0);
  if (start >= end) return { problem: "The end must come after the start." };

  const overlaps = (other, span) => other.start < span.end && span.start < other.end;
  const isInTheWay = (other) => other.speaker === old.speaker && overlaps(other, { start, end }) && !overlaps(other, old);
  const covered = segments.find((other) => isInTheWay(other) && (other.start < start) === (end < other.end));
  if (covered) return { problem: `That would cover the segment at ${clock(covered.start, 2)}.` };
  const trimmed = (other) => edited(other, other.start < start ? { end: start } : { start: end });
  return {
    segment: edited(old, { start, end }),
    segments: segments.map((other) => (other !== old && isInTheWay(other) ? trimmed(other) : other)),
  };
}
