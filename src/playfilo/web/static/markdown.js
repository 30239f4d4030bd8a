// Markdown as elements. This is not CommonMark, which swallows text: whatever is not plainly markup stays as written.
// It runs here and not in Python so that an export renders only what is looked at.

import { el } from "./dom.js";
import { codeElement } from "./highlight.js";
import { inlineElements } from "./inline.js";

const LONGEST_MARKDOWN = 100_000;
const DEEPEST_NESTING = 12;
const FENCE = /^( *)(`{3,}(?=[^`]*$)|~{3,}) *([\w+#.-]*)(.*)$/;
const INDENTED = /^(?: {4}|\t)/;
const HEADING = /^(#{1,6}) +(\S.*)$/;
const RULE = /^(?:-{3,}|\*{3,}) *$/;
const QUOTE = /^ {0,3}>(?: |$)/;
const ITEM = /^ {0,3}(?:[-*]|(\d{1,9})[.)]) +(?=\S)/;
const TABLE_RULE = /^[ |:-]+$/;
const AUTO = { dir: "auto" };

export const markdownElement = (text) =>
  el("div.markdown", {}, text.length > LONGEST_MARKDOWN ? el("p.text", AUTO, text) : blocksOf(text.split("\n"), 0));

function blocksOf(lines, depth) {
  if (depth > DEEPEST_NESTING) return [el("p.text", AUTO, lines.join("\n"))];
  const blocks = [];
  let paragraph;
  for (let at = 0; at < lines.length; ) {
    const [block, next] = blockAt(lines, at, depth) ?? [undefined, at + 1];
    const pieces = () => (INDENTED.test(lines[at]) ? [lines[at]] : inlineElements(lines[at]));
    if (block) blocks.push(block);
    if (block || !lines[at].trim()) paragraph = undefined;
    else if (paragraph) paragraph.append("\n", ...pieces());
    else blocks.push((paragraph = el("p.text", AUTO, pieces())));
    at = next;
  }
  return blocks;
}

/** The block that begins at a line, and the number of the line after it. */
function blockAt(lines, at, depth) {
  const line = lines[at];
  const heading = HEADING.exec(line);
  if (heading) return [el(`h${heading[1].length}`, AUTO, inlineElements(heading[2])), at + 1];
  if (RULE.test(line)) return [el("hr"), at + 1];
  if (FENCE.test(line)) return fenceAt(lines, at);
  if (ITEM.test(line)) return listAt(lines, at, depth);
  if (!QUOTE.test(line)) return tableAt(lines, at);
  const end = endOfRun(lines, at, (each) => QUOTE.test(each));
  const quoted = lines.slice(at, end).map((each) => each.replace(QUOTE, ""));
  return [el("blockquote", AUTO, blocksOf(quoted, depth + 1)), end];
}

function fenceAt(lines, at) {
  const [, indent, fence, language, rest] = FENCE.exec(lines[at]);
  const end = endOfRun(lines, at + 1, (line) => !(line.trim().startsWith(fence) && /^(`+|~+)$/.test(line.trim())));
  const code = codeElement(dedented(lines.slice(at + 1, end), indent.length).join("\n"), language);
  // More than a language, such as a file's name, is worth showing.
  return [rest.trim() ? el("div", {}, el("div.info", {}, language + rest), code) : code, end + 1];
}

function listAt(lines, at, depth) {
  const isNumbered = (line) => Boolean(ITEM.exec(line)[1]);
  const [items, numbered] = [[], isNumbered(lines[at])];
  while (ITEM.test(lines[at] ?? "") && isNumbered(lines[at]) === numbered) {
    const [marker, number] = ITEM.exec(lines[at]);
    const inside = " ".repeat(marker.search(/\S/) + 2);
    const end = endOfRun(lines, at + 1, (line) => !line.trim() || line.startsWith(inside));
    const content = [lines[at].slice(marker.length), ...dedented(lines.slice(at + 1, end), marker.length)];
    items.push(el("li", { value: number }, blocksOf(content, depth + 1)));
    at = end;
  }
  const list = el(numbered ? "ol" : "ul", AUTO, items);
  // A list takes its direction from its first words, and passes over an element that has a direction of its own.
  items[0].querySelector("[dir]")?.removeAttribute("dir");
  return [list, at];
}

function tableAt(lines, at) {
  const rule = lines[at + 1] ?? "";
  if (!(lines[at].includes("|") && TABLE_RULE.test(rule) && rule.includes("|") && rule.includes("-"))) return;
  const sides = cellsOf(rule).map((cell) => (cell.endsWith(":") ? (cell.startsWith(":") ? ".center" : ".right") : ""));
  const row = (tag) => (line) =>
    el("tr", {}, cellsOf(line).map((cell, column) => el(tag + (sides[column] ?? ""), AUTO, inlineElements(cell))));
  const end = endOfRun(lines, at + 2, (line) => line.includes("|"));
  return [el("table", {}, row("th")(lines[at]), lines.slice(at + 2, end).map(row("td"))), end];
}

/** A bar in code, or after a backslash, parts no cells. A row may have more cells than the header. */
function cellsOf(line) {
  const cells = line.trim().replace(/^\||(?<!\\)\|$/g, "").matchAll(/(?:^|\|)((?:`[^`]*`|\\\||[^|])*)/g);
  return [...cells].map((cell) => cell[1].trim());
}

function endOfRun(lines, at, belongs) {
  while (at < lines.length && belongs(lines[at])) at += 1;
  return at;
}

const dedented = (lines, most) => lines.map((line) => line.slice(Math.min(most, line.search(/[^ ]|$/))));
