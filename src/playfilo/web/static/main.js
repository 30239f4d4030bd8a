// Shows what the address names, and shows it again whenever the store changes.

import { measures, readMeasures } from "./captions.js";
import { createChanges } from "./changes.js";
import { createCommand } from "./command.js";
import { betweenClicks, byId, choice, notice, oneAtATime } from "./dom.js";
import { createGraph } from "./graph.js";
import { offerThemes, showFollow, showHeader } from "./header.js";
import { listenForKeys } from "./keys.js";
import { createPlot } from "./plot.js";
import { currentRoute, go } from "./route.js";
import { createSidebar } from "./sidebar.js";
import { ask, isLive } from "./source.js";
import { createTranscript } from "./transcript.js";
import { findNode, growTree, heir } from "./tree.js";
import { short } from "./words.js";

const POLL_INTERVAL = 500;
const MEASURED_BEFORE_SHOWING = 200;

const state = { tree: undefined, selected: undefined, address: undefined, pulse: undefined, stale: true, measured: false };
const sidebar = createSidebar();
const graph = createGraph(select);
const views = [graph, createPlot(select), createTranscript(), createChanges(), createCommand()];
const showTab = choice(byId("tabs"), (tab) => go({ tab }));

function select(node, options) {
  if (!node) return;
  go({ session: state.tree.id, node: short(node.id), find: undefined }, options);
  update();
}

const update = oneAtATime(async () => {
  const [route, stale, moved] = [currentRoute(), state.stale, location.hash !== state.address];
  const before = state.tree;
  if (stale || moved) {
    Object.assign(state, { address: location.hash, stale: false });
    const listed = stale && sidebar.load().catch((error) => notice(error.message));
    notice("");
    if (!route.session) await listed;
    const node = await open(route, stale).catch(async (error) => {
      notice(error.message);
      await listed;
      if (!state.tree) await loadTree(sidebar.newest());
    });
    state.selected = node ?? state.tree?.head;
  } else if (!state.measured) {
    return;
  }
  state.measured = false;
  byId("welcome").hidden = Boolean(state.selected);
  if (state.selected && !state.tree.complete) await addMeasures();
  await betweenClicks();
  byId("session").hidden = !state.selected;
  if (!state.selected) return;
  showFrame(state.tree, route);
  for (const view of views) view.show(state.tree, state.selected, moved || state.tree.id !== before?.id);
});

/** A few new nodes are waited for, so that the plot does not flicker while an agent runs. Many are read meanwhile. */
async function addMeasures() {
  const unmeasured = state.tree.nodes.filter((node) => !measures.has(node.id));
  if (unmeasured.length > MEASURED_BEFORE_SHOWING) return void measureAll();
  await readMeasures(unmeasured);
  const number = state.tree.nodes.indexOf(state.selected);
  state.tree = growTree(state.tree.outline);
  state.selected = state.tree.nodes[number];
}

const measureAll = oneAtATime(async () => {
  await readMeasures(state.tree.nodes);
  state.measured = true;
  update();
});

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
  const previous = state.tree && [state.tree.id, state.tree.askedAs].includes(session) ? state.tree : undefined;
  if (!session || (previous && !stale)) return;
  const known = { known: previous?.rows.length ?? 0, last: previous?.rows.at(-1)?.[0] ?? "" };
  document.body.classList.toggle("loading", !previous);
  try {
    const outline = await ask("outline", { session, ...known });
    const rows = (previous?.rows.slice(0, outline.start) ?? []).concat(outline.rows);
    state.tree = growTree({ ...outline, rows, askedAs: session });
  } finally {
    document.body.classList.remove("loading");
  }
}

function showFrame(tree, route) {
  showHeader(tree, route);
  document.body.dataset.tab = ["transcript", "changes"].includes(route.tab) ? route.tab : "graph";
  showTab(document.body.dataset.tab);
  sidebar.mark(tree.id);
}

async function poll() {
  try {
    const pulse = document.hidden && state.pulse ? state.pulse : await ask("pulse");
    if (pulse !== state.pulse) {
      Object.assign(state, { pulse, stale: true });
      await update();
    }
    if (state.selected) showFollow(state.tree, currentRoute());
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
  f: () => go({ session: state.tree?.id, node: undefined, find: undefined }),
});

offerThemes();
document.body.classList.toggle("offline", !isLive);
addEventListener("hashchange", update);
(isLive ? poll : update)();
