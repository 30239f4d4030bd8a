// Changed files as elements: a list of them, and each one's patch, whose lines lead to `why`.

import { el } from "./dom.js";
import { abridged, diffLine } from "./parts.js";
import { linkTo } from "./route.js";
import { ask, isLive } from "./source.js";
import { count, short } from "./words.js";

const FILES_AT_ONCE = 100;
const LINES_PER_FILE = 200;
// As in web/lines.py.
const COMPARED = 200;

export function sectionElement({ title, files, others }, session) {
  const patches = el("div");
  const more = el("button.page", { onclick: () => showUpTo(patches.children.length + FILES_AT_ONCE) });
  function showUpTo(end) {
    for (const file of files.slice(patches.children.length, end)) patches.append(fileElement(file, session));
    const left = files.length - patches.children.length;
    Object.assign(more, { hidden: !left, textContent: count(left, "more file") });
  }
  function reveal(index) {
    showUpTo(index + 1);
    patches.children[index].open = true;
    patches.children[index].scrollIntoView();
    patches.children[index].firstChild.focus();
  }
  showUpTo(FILES_AT_ONCE);
  const sum = (key) => files.reduce((total, file) => total + file[key], 0);
  const totals = [count(pathCount(files), "file"), lineCounts({ added: sum("added"), removed: sum("removed") })];
  const rows = files.map((file, index) => el("button", { onclick: () => reveal(index) }, fileLine(file)));
  const heading = el("h3", {}, title, el("span.totals", {}, ...totals));
  return el(others ? "section.others" : "section", {}, heading, files[1] && el("nav.files", {}, rows), patches, more);
}

export const pathCount = (files) => new Set(files.map((file) => file.path)).size;

const lineCounts = ({ added, removed }) => [el("span.plus", {}, `+${added}`), el("span.minus", {}, `−${removed}`)];

const fileLine = (file) => [
  el("b", { title: file.path }, file.path),
  el("span.status", {}, file.status),
  ...(file.binary ? ["binary"] : lineCounts(file)),
];

function fileElement(file, session) {
  const [first, last] = file.steps.map((node) => nodeLink(short(node), session));
  const step = first && el("p.note", {}, "Only the part changed ", last ? ["from ", first, " to ", last] : ["at ", first]);
  const lines = file.patch && abridged(file.patch, LINES_PER_FILE, (text) => patchElement(text, file.path, session));
  const notes = file.notes.map((note) => el("p.note", {}, note));
  return el("details.file", { open: "" }, el("summary", {}, fileLine(file)), step, notes, lines);
}

const nodeLink = (node, session) => el("a.id", { href: linkTo({ session, node, tab: "transcript" }) }, node);

function patchElement(text, path, session) {
  let line = 0;
  const rows = text.split("\n").map((content) => {
    if (content[0] === "@") line = Number(/\+(\d+)/.exec(content)?.[1]) - 1;
    if (!/^[ +]/.test(content)) return el("div", {}, el("i"), diffLine(content));
    const query = { session, path, line: (line += 1), text: [...content.replace(/␍$/, "")].slice(1, COMPARED + 1).join("") };
    const button = { tabindex: -1, title: "Why is this line there?", onclick: () => toggleWhy(row, query) };
    const row = el("div", {}, el(isLive ? "button" : "i", isLive ? button : {}, String(line)), diffLine(content));
    return row;
  });
  const patch = el("pre.diff.numbered", { onkeydown: (event) => stepAmong(patch, event) }, rows);
  patch.querySelector("button")?.removeAttribute("tabindex");
  return patch;
}

/** A patch is one stop for Tab, and the arrows move among its lines. */
function stepAmong(patch, event) {
  const [buttons, step] = [[...patch.querySelectorAll("button")], { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (!step) return;
  event.preventDefault();
  buttons[buttons.indexOf(event.target) + step]?.focus();
}

async function toggleWhy(row, query) {
  if (row.nextSibling?.matches(".why")) return row.nextSibling.remove();
  const answer = el("aside.why", { role: "status" }, "Asking why…");
  row.after(answer);
  const text = await ask("why", query).catch((error) => error.message);
  answer.replaceChildren(...text.split(/(?<=\[)([0-9a-f]{12})(?=\])/).map((piece, at) => (at % 2 ? nodeLink(piece) : piece)));
}
