// The conversation on the way to the selected node, and what followed it. It is read a page at a time.

import { article, connect } from "./articles.js";
import { readCaptions } from "./captions.js";
import { betweenClicks, byId, el, oneAtATime } from "./dom.js";
import { prefer, preferred } from "./preferences.js";
import { currentRoute } from "./route.js";
import { ask } from "./source.js";
import { branchThrough } from "./tree.js";
import { count } from "./words.js";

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
    const [first, last] = withWholeBatches(branch, start, end);
    const [shown, before, after] = [branch.slice(first, last), first, branch.length - last];
    const known = new Map([...articles].map(([id, element]) => [id, element.entry]));
    const missing = shown.filter((node) => !known.has(node.id)).map((node) => node.id);
    const [entries] = await Promise.all([missing[0] ? ask("entries", { nodes: missing.join() }) : {}, readCaptions(shown)]);
    await betweenClicks();
    const articleOf = ({ id }) => articles.get(id) ?? article(known.get(id) ?? entries[id] ?? { parts: [] });
    const anchor = shown.map((node) => articles.get(node.id)).find((element) => element?.isConnected);
    const anchorTop = anchor?.offsetTop - pane.scrollTop;
    articles = new Map(shown.map((node) => [node.id, articleOf(node)]));
    connect(tree, shown.map((node) => [node, articles.get(node.id)]));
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
    if (currentRoute().find) uncover(element, currentRoute().find);
    const top = element.offsetTop - pane.scrollTop;
    if (top >= 0 && top + element.offsetHeight <= pane.clientHeight) return;
    pane.scrollTop = element.offsetTop - Math.max(12, (pane.clientHeight - element.offsetHeight) / 3);
  }

  function showRaw(isRaw) {
    document.body.classList.toggle("raw", isRaw);
    byId("raw").setAttribute("aria-pressed", isRaw);
  }
  showRaw(preferred("raw") === "true");
  byId("raw").onclick = () => {
    showRaw(prefer("raw", !document.body.matches(".raw")));
    for (const [id, element] of articles) articles.set(id, article(element.entry));
    mustReveal = true;
    render();
  };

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

/** A result names its call and a call tells how it ended, so a page neither begins nor ends inside a batch. */
function withWholeBatches(branch, start, end) {
  const isInside = (index) => branch[index] && branch[index].role !== "reply" && branch[index].role !== "prompt";
  const [lowest, highest] = [Math.max(0, start - PAGE), end + PAGE];
  while (start > lowest && isInside(start)) start -= 1;
  while (end < highest && isInside(end)) end += 1;
  return [start, end];
}

/** Unfolds what hides the words that were searched for. */
function uncover(element, query) {
  const words = query.toLowerCase().match(/[\p{L}\p{N}_]+/gu) ?? [];
  for (const button of element.querySelectorAll(".more[aria-expanded=false]")) button.click();
  for (const fold of element.querySelectorAll("details")) {
    fold.open ||= words.some((word) => fold.textContent.toLowerCase().includes(word));
  }
}
