// The top of the page: the session's title and facts, whether it is live, and the theme.

import { byId } from "./dom.js";
import { prefer, preferred } from "./preferences.js";
import { linkTo } from "./route.js";
import { isLive } from "./source.js";
import { costOf } from "./tree.js";
import { age, count, dollars } from "./words.js";

const LIVE_FOR = 5 * 60_000;

export function showHeader(tree, route) {
  document.title = `${tree.title} · Playfilo`;
  byId("title").textContent = tree.title;
  byId("facts").textContent = byId("facts").title = factsOf(tree).filter(Boolean).join(" · ");
  showFollow(tree, route);
}

/** It changes with time alone, too. */
export function showFollow(tree, route) {
  const isRecent = Date.now() - tree.updated < LIVE_FOR;
  const words = route.node ? "Go to the head" : !isLive ? "" : isRecent ? "Live" : `Last step ${age(tree.updated)}`;
  const follow = byId("follow");
  if (follow.textContent !== words) follow.textContent = words;
  follow.className = route.node ? "" : isRecent ? "live" : "idle";
  follow.href = linkTo({ session: tree.id, tab: route.tab, of: route.of, from: route.from });
}

export function offerThemes() {
  const root = document.documentElement.style;
  root.colorScheme = preferred("theme") ?? "";
  byId("theme").onclick = () => {
    const isDark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.colorScheme = prefer("theme", isDark ? "light" : "dark");
  };
}

/** Nodes and branches are those of the graph. The rest is the session's own, without that of its parent or its forks. */
function factsOf({ id, nodes, steps, inherited, tasks, folder, complete }) {
  const some = (list, noun, plural) => list.length && count(list.length, noun, plural);
  const tips = nodes.filter((node) => !node.children.length);
  const own = steps.slice(inherited);
  const family = new Set([id]);
  const ownTasks = tasks.filter((task) => family.has(task.parent) && family.add(task.session));
  const [cost, tasksCost] = [own, ownTasks.flatMap((task) => task.steps)].map((each) => complete && costInWords(each));
  return [
    some(nodes, "node"),
    tips.length > 1 && some(tips, "branch", "branches"),
    ...["jump", "rewind"].map((name) => some(own.filter((node) => node.move?.name === name), name)),
    some(own.filter((node) => node.kind === "compaction"), "compaction"),
    cost && cost + (inherited ? " since the fork" : ""),
    ownTasks[0] && some(ownTasks, "task") + (tasksCost ? ` for ${tasksCost}${cost ? " more" : ""}` : ""),
    folder,
  ];
}

function costInWords(nodes) {
  const isPartial = nodes.some((node) => node.kind === "reply" && node.cost === undefined);
  return costOf(nodes) > 0 && (isPartial ? "at least " : "") + dollars(costOf(nodes));
}
