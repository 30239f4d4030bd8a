// The conversation on the way to the selected node, and what followed it. It is read a page at a time.

import { byId, el, oneAtATime } from "./dom.js";
import { partElement } from "./parts.js";
import { linkTo } from "./route.js";
import { ask } from "./source.js";
import { branchThrough } from "./tree.js";
import { clock, count, moment, short, tokensAt } from "./words.js";

const PAGE = 30;
const MOST_SHOWN = 5 * PAGE;

export function createTranscript() {
  const pane = byId("transcript");
  const earlier = el("button.page", { onclick: () => turn(-1) });
  const later = el("button.page", { onclick: () => turn(1) });
  const list = el("div");
  pane.append(earlier, list, later);
  let articles = new Map();
  let tree, selected, branch, start, end, mustReveal, height;

  function turn(direction) {
    if (direction < 0) start = Math.max(0, start - PAGE);
    else end = Math.min(branch.length, end + PAGE);
    if (direction < 0) end = Math.min(end, start + MOST_SHOWN);
    else start = Math.max(start, end - MOST_SHOWN);
    render();
  }

  const render = oneAtATime(async () => {
    const [shown, before, after] = [branch.slice(start, end), start, branch.length - end];
    const missing = shown.filter((node) => !articles.has(node.id)).map((node) => node.id);
    const entries = missing.length ? await ask("entries", { nodes: missing.join() }) : {};
    const articleOf = (node) => articles.get(node.id) ?? article(entries[node.id] ?? { parts: [] });
    const anchor = shown.map((node) => articles.get(node.id)).find(Boolean);
    const anchorTop = anchor?.offsetTop - pane.scrollTop;
    articles = new Map(shown.map((node) => [node.id, articleOf(node)]));
    for (const node of shown) label(articles.get(node.id), tree, node);
    arrangeChildren(list, [...articles.values()]);
    Object.assign(earlier, { hidden: !before, textContent: count(before, "earlier node") });
    Object.assign(later, { hidden: !after, textContent: count(after, "later node") });
    for (const [id, element] of articles) element.setAttribute("aria-current", id === selected.id);
    if (anchor) pane.scrollTop = anchor.offsetTop - anchorTop;
    if (mustReveal) reveal();
  });

  function reveal() {
    const element = articles.get(selected.id);
    if (!element || !pane.clientHeight) return;
    mustReveal = false;
    const top = element.offsetTop - pane.scrollTop;
    if (top >= 0 && top + element.offsetHeight <= pane.clientHeight) return;
    pane.scrollTop = element.offsetTop - Math.max(12, (pane.clientHeight - element.offsetHeight) / 3);
  }

  const onSight = (seen) => seen.forEach((each) => each.isIntersecting && !mustReveal && each.target.click());
  const watcher = new IntersectionObserver(onSight, { root: pane });
  [earlier, later].forEach((button) => watcher.observe(button));
  // When the pane shrinks, as it does under a long command, its last lines stay in sight.
  new ResizeObserver(() => {
    if (mustReveal) reveal();
    else if (height && pane.clientHeight) pane.scrollTop += Math.max(0, height - pane.clientHeight);
    height = pane.clientHeight;
  }).observe(pane);

  return {
    /** Unless the user `moved`, the transcript scrolls only if the node selected before was in sight. */
    show(newTree, node, moved) {
      const wasInSight = articles.get(selected?.id)?.offsetTop < pane.scrollTop + pane.clientHeight;
      mustReveal ||= moved || (wasInSight && node.id !== selected?.id);
      if (newTree.id !== tree?.id) articles.clear();
      [tree, selected, branch] = [newTree, node, branchThrough(newTree, node)];
      const place = branch.indexOf(node);
      if (mustReveal ? !(articles.has(node.id) && start <= place && place < end) : start >= branch.length) {
        [start, end] = [Math.max(0, place - PAGE), place + PAGE];
      } else if (later.hidden) {
        end = Math.min(Math.max(end, branch.length), start + MOST_SHOWN);
      }
      end = Math.min(end, branch.length);
      render();
    },
  };
}

/** Like `replaceChildren`, but those that stay are not touched, and so keep their focus and selected text. */
function arrangeChildren(parent, children) {
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  for (const [index, child] of children.entries()) {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index]);
  }
}

const article = ({ model, parts }) => el("article", { "data-model": model }, el("div"), parts.map(partElement));

/** The top of an article follows the node's caption, which may come later than its parts. */
function label(element, tree, node) {
  const address = (id) => linkTo({ session: tree.id, node: short(id), tab: "transcript" });
  const link = ({ id }) => el("a.id", { href: address(id) }, short(id));
  const { move } = node;
  const before = move ? move.left : node.kind === "compaction" && node.parent;
  const sizes = before ? `${tokensAt(before)} → ${tokensAt(node)} tokens` : "";
  if (element.dataset.label === node.speaker + sizes) return;
  element.dataset.label = node.speaker + sizes;
  element.className = `${node.kind} ${move?.kind ?? ""}`;
  element.firstChild.replaceChildren(
    el(
      "header",
      {},
      el("span.speaker", {}, move?.kind ?? node.speaker),
      el("span.detail", {}, node.kind === "internal" ? node.preview : element.dataset.model),
      el("time", { title: moment(node.time) }, clock(node.time)),
      link(node),
    ),
  );
  if (!move && !before) return;
  const from = move?.left && ["From ", link(move.left), " "];
  const to = move && (move.target ? ["to ", link(move.target)] : "to the beginning");
  element.firstChild.append(el("p.journey", {}, from, to, sizes && el("span", {}, sizes)));
}
