// The editor's document model, which needs no browser. test_model.py runs this.
import assert from "node:assert/strict";
import { test } from "node:test";
import { check, labelsOf } from "../../../whisperapp/web/page/static/model/checks.js";
import * as commands from "../../../whisperapp/web/page/static/model/commands.js";
import { unsureWords } from "../../../whisperapp/web/page/static/model/cue.js";
import { CueDocument } from "../../../whisperapp/web/page/static/model/document.js";
import { doubtsIn, matchesIn, nextPlace, queryOf } from "../../../whisperapp/web/page/static/model/search.js";
import { formatTime, MAX_TIME, parseTime } from "../../../whisperapp/web/page/static/model/times.js";
import { cueOf, transcriptOf } from "../../../whisperapp/web/page/static/model/transcript.js";

const PIECES = [
  "the",
  "gardin",
  "Ada's",
  " ",
  " ",
  "  ",
  "\n",
  "今年",
  "上半年",
  "😀",
  "e\u0301",
  ",",
  "$&",
  "<i>",
  "\ud83d",
];

function randomNumbers(seed) {
  let state = seed * 7919 + 1;
  return (below) => {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

/** A cue of 3 s every 4 s with a word every 0.5 s. The model was unsure of "gardin". */
function documentOf(...texts) {
  const segments = texts.map((text, index) => {
    const words = text.match(/\s*\S+/g).map((word, place) => {
      const start = 4 * index + place / 2;
      return { word, start, end: start + 0.4, probability: word.includes("gardin") ? 0.2 : 0.9 };
    });
    return { start: 4 * index, end: 4 * index + 3, text: ` ${text}`, words };
  });
  return new CueDocument(segments.map(cueOf));
}

const texts = (document) => document.cues.map((cue) => cue.text);
const unsure = (cue) => unsureWords(cue).map(({ from, to }) => cue.text.slice(from, to));
const matches = (document, ...query) => document.cues.flatMap((cue) => matchesIn(cue, queryOf(...query)));

function randomEdit(document, random) {
  const index = random(document.cues.length);
  const cue = document.cues[index];
  const text = () => Array.from({ length: random(4) }, () => PIECES[random(PIECES.length)]).join("");
  const time = () => [-1, 0, 1, MAX_TIME, MAX_TIME + 1, NaN, cue.start + 1, cue.end][random(24)] ?? random(20_000);
  const place = () => random(cue.text.length + 1);
  if (!cue) return [commands.insert(document, 0)];
  const edits = [
    () => [commands.setText(cue, cue.text.slice(0, place()) + text() + cue.text.slice(place())), `typing ${cue.id}`],
    () => [commands.setTimes(cue, time(), cue.end)],
    () => [commands.setTimes(cue, cue.start, time())],
    () => [commands.shift(document.cues.slice(index), random(6000) - 3000)],
    () => [commands.split(document, cue, place())],
    () => [commands.mergeWithNext(document, cue)],
    () => [commands.insert(document, index + random(2))],
    () => [commands.remove(cue)],
    () => [commands.replace(matches(document, text(), { wholeWords: !random(2) }), text())],
    () => [commands.setSpeaker([cue], text())],
    () => [commands.renameSpeaker(document, cue.speaker, text())],
    () => [commands.accept(cue, doubtsIn(cue)[0]?.index ?? null)],
    () => [commands.retime(document, new Map([[cue.id, { ...cue, start: time(), end: time() }]]))],
    () => [commands.replaceCues(document, [cueOf({ start: 1, end: 2, text: "afresh" }, document.newId())])],
  ];
  return edits[random(edits.length)]();
}

function assertValid({ cues }) {
  assert.equal(new Set(cues.map((cue) => cue.id)).size, cues.length);
  for (const [index, { start, end, text, words }] of cues.entries()) {
    assert.ok(Number.isInteger(start) && Number.isInteger(end) && 0 <= start && start < end && end <= MAX_TIME);
    assert.ok(start >= (cues[index - 1]?.start ?? 0) && text.isWellFormed());
    if (words.length) assert.equal(words.map(({ word }) => word).join(""), text);
  }
  for (const { start, end, words } of transcriptOf({}, cues).segments) {
    for (const word of words) assert.ok(start <= word.start && word.start <= word.end && word.end <= end);
  }
}

test("any run of edits leaves valid times, and undone gives back the document", () => {
  let made = 0;
  for (let seed = 0; seed < 300; seed++) {
    const random = randomNumbers(seed);
    const document = documentOf("the gardin gate,\nAda's own", "今年 上半年 😀", "the end", "of the gardin");
    const original = structuredClone(document.cues);
    for (let step = 0; step < 60; step++) {
      try {
        if (random(8)) document.edit(...randomEdit(document, random));
        else random(2) ? document.undo() : document.redo();
        made++;
      } catch (error) {
        if (!(error instanceof commands.RefusedEdit)) throw error;
      }
      assertValid(document);
    }
    while (document.redo());
    const edited = structuredClone(document.cues);
    while (document.undo()) assertValid(document);
    assert.deepEqual(document.cues, original, `seed ${seed}`);
    while (document.redo());
    assert.deepEqual(document.cues, edited, `seed ${seed}`);
  }
  assert.ok(made > 12_000, "most edits must be ones that can be made");
});

test("words that are left alone keep their times and marks, and a corrected one takes the old one's time", () => {
  const [cue] = documentOf("a gardin by the gardin").cues;
  const [edited] = commands.setText(cue, "a garden by the gardin").added;
  assert.deepEqual(unsure(edited), ["gardin"]);
  assert.deepEqual(edited.words[1], { word: " garden", start: 500, end: 900, probability: 1 });
  assert.deepEqual(unsure(commands.setText(cue, "a gardin\nby the gardin").added[0]), ["gardin", "gardin"]);
  assert.deepEqual(unsure(commands.setText(cue, "a gardin by the gardins").added[0]), ["gardin"]);
});

test("a split falls at the next word, or by length where there are no word times", () => {
  const document = documentOf("one two three");
  const times = (cue) => commands.split(document, cue, 7).added.map(({ start, end, text }) => [start, end, text]);
  assert.deepEqual(times(document.cues[0]).flat(), [0, 1000, "one two", 1000, 3000, "three"]);
  assert.equal(times({ ...document.cues[0], words: [] })[1][0], 1750);
});

test("merged cues become a line each, with no space put into Chinese", () => {
  const document = documentOf("今年\n上半年", "one\ntwo");
  document.edit(commands.mergeWithNext(document, document.cues[0]));
  assert.deepEqual(texts(document), ["今年上半年\none two"]);
});

test("a new cue stands where it was asked for, even with no room there", () => {
  const document = documentOf("first", "second");
  document.edit(commands.setTimes(document.cues[0], 0, 4000));
  document.edit(commands.insert(document, 1));
  document.edit(commands.insert(document, 0));
  assert.deepEqual(texts(document), ["", "first", "", "second"]);
});

test("undo leaves the text that arrived meanwhile", () => {
  const document = documentOf("first");
  document.edit(commands.remove(document.cues[0]));
  document.receive({ removed: [], added: [cueOf({ start: 9, end: 10, text: " later" }, document.newId())] });
  document.undo();
  assert.deepEqual(texts(document), ["first", "later"]);
});

test("a search is literal, passes line breaks, and goes round", () => {
  const document = documentOf("New\nYork (new)", "今年上\n半年 renew");
  const count = (...query) => matches(document, ...query).length;
  assert.deepEqual([count("new york"), count("(new)"), count("上半年"), count(".")], [1, 1, 1, 0]);
  assert.deepEqual([count("new"), count("new", { wholeWords: true }), count("New", { matchCase: true })], [3, 2, 1]);
  const found = matches(document, "new");
  assert.equal(nextPlace(document.cues, found, found[2], 1), found[0]);
  assert.equal(nextPlace(document.cues, found, { cue: document.cues[1], from: 0, to: 0 }, -1), found[1]);
  document.edit(commands.replace(found, "$&"));
  assert.deepEqual(texts(document), ["$&\nYork ($&)", "今年上\n半年 re$&"]);
});

test("a speaker's label counts toward its line", () => {
  const cues = documentOf("0123456789", "b", "c").cues.map((cue, index) => ({ ...cue, speaker: index ? "Bo" : "Ada" }));
  const labels = labelsOf(cues);
  assert.deepEqual([...labels.values()], ["Ada: ", "Bo: "]);
  const limits = { width: 12, speed: 4, lines: 2, shortest: 800, longest: 7000 };
  const expected = { lengths: [15], speed: 5, problems: ["Line over 12", "Too fast"] };
  assert.deepEqual(check(cues[0], cues[1], labels.get(cues[0]), limits), expected);
});

test("times are read as people type them, and as they are shown", () => {
  const typed = ["29.2", "1:02,5", " 1:00:00 ", "-.5", "−２", "1:60", "", "1e3", "1.2.3"];
  assert.deepEqual(typed.map(parseTime), [29_200, 62_500, 3_600_000, -500, -2000, null, null, null, null]);
  const random = randomNumbers(1);
  for (const time of [0, MAX_TIME, ...Array.from({ length: 500 }, () => random(4e7))]) {
    assert.equal(parseTime(formatTime(time)), time);
  }
});
