// Shows what the address names, and shows it again whenever the store changes.

import { readCaptions } from "./captions.js";
import { byId, choice, notice, oneAtATime } from "./dom.js";
import { createGraph } from "./graph.js";
import { createInspector } from "./inspector.js";
import { listenForKeys } from "./keys.js";
import { createPlot } from "./plot.js";
import { currentRoute, go, linkTo } from "./route.js";
import { createSidebar } from "./sidebar.js";
import { ask, isLive } from "./source.js";
import { createTranscript } from "./transcript.js";
import { findNode, growTree, heir } from "./tree.js";
import { count, short } from "./words.js";

const POLL_INTERVAL = 500;

const state = { tree: undefined, selected: undefined, address: undefined, pulse: undefined, stale: true };
const sidebar = createSidebar();
const graph = createGraph(select);
const views = [graph, createPlot(select), createTranscript(), createInspector()];
const showTab = choice(byId("tabs"), (tab) => go({ tab }));

function select(node, options) {
  if (!node) return;
  go({ session: state.tree.id, node: short(node.id) }, options);
  update();
}

const update = oneAtATime(async () => {
  const [route, stale, moved] = [currentRoute(), state.stale, location.hash !== state.address];
  const before = state.tree;
  if (stale || moved) {
    Object.assign(state, { address: location.hash, stale: false });
    if (stale) await sidebar.load();
    notice("");
    const node = await open(route, stale).catch(async (error) => {
      notice(error.message);
      if (!state.tree) await loadTree(sidebar.newest());
    });
    state.selected = node ?? state.tree?.head;
  } else if (state.tree?.complete !== false) {
    return;
  }
  byId("welcome").hidden = Boolean(state.selected);
  if (state.selected && !state.tree.complete) await addCaptions();
  byId("session").hidden = !state.selected;
  if (!state.selected) return;
  showFrame(state.tree, route);
  for (const view of views) view.show(state.tree, state.selected, moved || state.tree.id !== before?.id);
  if (!state.tree.complete) update();
});

async function addCaptions() {
  const number = state.tree.nodes.indexOf(state.selected);
  await readCaptions(state.tree.rows, number);
  state.tree = growTree(state.tree.outline);
  state.selected = state.tree.nodes[number];
}

/** Loads the session that a route means. Returns the route's node, if it has one. */
async function open({ session, node }, stale) {
  if (session || !node || !isLive) await loadTree(session ?? sidebar.newest(), stale);
  if (!node) return;
  const found = (session || !isLive) && findNode(state.tree, node);
  if (found) return found;
  const located = await ask("locate", { node });
  await loadTree(located.session, true);
  return findNode(state.tree, located.node);
}

async function loadTree(session, stale) {
  const previous = state.tree?.id === session ? state.tree : undefined;
  if (!session || (previous && !stale)) return;
  const known = { known: previous?.rows.length ?? 0, last: previous?.rows.at(-1)?.id ?? "" };
  document.body.classList.toggle("loading", !previous);
  try {
    const outline = await ask("outline", { session, ...known });
    state.tree = growTree({ ...outline, rows: (previous?.rows.slice(0, outline.start) ?? []).concat(outline.rows) });
  } finally {
    document.body.classList.remove("loading");
  }
}

function showFrame(tree, route) {
  document.title = `${tree.title} · Playfilo`;
  byId("title").textContent = tree.title;
  byId("facts").textContent = factsOf(tree).filter(Boolean).join(" · ");
  byId("follow").textContent = route.node ? "Go to the head" : isLive ? "Live" : "";
  byId("follow").className = route.node ? "" : "live";
  byId("follow").href = linkTo({ session: tree.id, tab: route.tab });
  document.body.dataset.tab = ["transcript", "changes"].includes(route.tab) ? route.tab : "graph";
  showTab(document.body.dataset.tab);
  sidebar.mark(tree.id);
}

function factsOf({ nodes, steps, moves, folder, complete }) {
  const some = (list, noun, plural) => list.length && count(list.length, noun, plural);
  const tips = nodes.filter((node) => !node.children.length);
  const priced = steps.filter((node) => node.cost !== undefined);
  const partly = steps.some((node) => node.kind === "reply" && node.cost === undefined);
  const cost = priced.reduce((sum, node) => sum + node.cost, 0);
  return [
    some(nodes, "node"),
    tips.length > 1 && some(tips, "branch", "branches"),
    some(moves.filter((move) => move.kind === "jump"), "jump"),
    some(moves.filter((move) => move.kind === "rewind"), "rewind"),
    some(nodes.filter((node) => node.kind === "compaction"), "compaction"),
    complete && cost > 0 && `${partly ? "at least " : ""}$${cost.toFixed(cost < 0.1 ? 3 : 2)}`,
    folder,
  ];
}

async function poll() {
  try {
    const pulse = document.hidden && state.pulse ? state.pulse : await ask("pulse");
    if (pulse !== state.pulse) {
      Object.assign(state, { pulse, stale: true });
      await update();
    }
  } catch (error) {
    state.pulse = undefined;
    byId("follow").textContent = "";
    notice(error.message);
  }
  setTimeout(poll, POLL_INTERVAL);
}

const stepTo = (find) => () => state.selected && select(find(state.selected), { replace: true });
listenForKeys({
  k: stepTo(() => graph.neighbour(-1)),
  j: stepTo(() => graph.neighbour(1)),
  h: stepTo((node) => node.parent),
  l: stepTo(heir),
  Home: stepTo(() => state.tree.nodes[0]),
  Enter: () => state.selected && graph.unfoldBelow(),
  f: () => go({ node: undefined }),
});

byId("theme").onclick = () => {
  const root = document.documentElement.style;
  const isDark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.colorScheme = isDark ? "light" : "dark";
};

document.body.classList.toggle("offline", !isLive);
addEventListener("hashchange", update);
(isLive ? poll : update)();
