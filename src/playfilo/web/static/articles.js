// One node in the transcript: its parts, a header, and what ties it to other nodes.

import { captionOf } from "./captions.js";
import { el } from "./dom.js";
import { partElement } from "./parts.js";
import { linkTo } from "./route.js";
import { clock, moment, short, tokensAt } from "./words.js";

export const article = (entry) => Object.assign(el("article", {}, el("div"), entry.parts.map(partElement)), { entry });

const addressOf = (tree, node) => linkTo({ session: tree.id, node: short(node.id), tab: "transcript" });

/** `shown` are pairs of a node and its article, in the order of a branch, and hold whole batches of calls. */
export function connect(tree, shown) {
  let calls = [];
  const outcomes = new Map();
  for (const [node, element] of shown) {
    const { answers, failed, parts } = element.entry;
    if (node.role === "reply") {
      const folds = element.querySelectorAll(":scope > .call");
      calls = parts.filter((part) => part.type === "call").map((part, index) => ({ ...part, fold: folds[index] }));
      for (const call of calls) outcomes.set(call.fold, failed ? "never ran" : "no result");
    }
    const call = calls.find(({ id, fold }) => id === answers && outcomes.get(fold) === "no result");
    if (call) outcomes.set(call.fold, failed ? "failed" : "");
    label(element, tree, node, call);
    showTasks(element, tree, node, calls);
  }
  for (const [fold, outcome] of outcomes) fold.firstChild.dataset.outcome = fold.dataset.outcome = outcome;
}

function label(element, tree, node, call) {
  const link = (other) => el("a.id", { href: addressOf(tree, other) }, short(other.id));
  const [{ move }, { speaker, preview }] = [node, captionOf(node)];
  const before = move ? move.left : node.kind === "compaction" && node.parent;
  const sizes = before ? `${tokensAt(before)} → ${tokensAt(node)} tokens` : "";
  const detail = call ? call.hint : node.role === "other" && !element.entry.model ? preview : element.entry.model;
  const state = [node.kind, move?.name, sizes, detail, node.changed].join();
  if (element.dataset.label === state) return;
  element.dataset.label = state;
  element.className = `${node.kind} ${move?.kind ?? ""}`;
  const changes = linkTo({ session: tree.id, node: short(node.id), tab: "changes" });
  element.firstChild.replaceChildren(
    el(
      "header",
      {},
      el("span.speaker", {}, move?.name ?? speaker),
      el("span.detail", { title: detail }, node.kind !== "other" && !move && detail),
      node.changed && el(`a.tag.files.${node.changed}`, { href: changes, title: "Files changed here" }, "±"),
      el("time", { title: moment(node.time) }, clock(node.time)),
      link(node),
    ),
  );
  if (!move && !before) return;
  const from = move?.left && ["From ", link(move.left), " "];
  const to = move && (move.target ? ["to ", link(move.target)] : "to the beginning");
  element.firstChild.append(el("p.journey", {}, from, to, sizes && el("span", {}, sizes)));
}

export const taskTags = ({ isKept, check }) => [
  isKept && el("span.tag.head", {}, "kept"),
  check && el(`span.tag.${check.verdict === "passed" ? "passed" : "failed"}`, {}, `check ${check.verdict}`),
];

/** Tasks stand under the call that started them, and attempts under the node that they began at. */
function showTasks(element, tree, node, calls) {
  for (const [call, tasks] of Map.groupBy(node.tasks ?? [], (task) => task.call)) {
    const fold = calls.find(({ id }) => id === call)?.fold;
    const home = fold?.parentElement ?? element;
    const links = tasks.map((task) =>
      el("a", { href: addressOf(tree, task.head) }, el("b", {}, task.name), taskTags(task), el("bdi", {}, task.text)),
    );
    const href = linkTo({ session: tree.id, node: short(tasks[0].first.id), tab: "changes", of: "tasks" });
    const list = el("nav.tasks", { "data-first": tasks[0].first.id }, links, tasks[1] && el("a", { href }, "Side by side"));
    const old = home.querySelector(`[data-first="${tasks[0].first.id}"]`);
    if (old?.innerHTML === list.innerHTML) continue;
    old?.remove();
    (fold ?? home.lastChild).after(list);
  }
}
