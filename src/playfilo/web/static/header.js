// The top of the page: the session's title and facts, whether it is live, and the theme.

import { byId } from "./dom.js";
import { prefer, preferred } from "./preferences.js";
import { linkTo } from "./route.js";
import { isLive } from "./source.js";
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

function factsOf({ nodes, steps, inherited, moves, tasks, folder, complete }) {
  const some = (list, noun, plural) => list.length && count(list.length, noun, plural);
  const tips = nodes.filter((node) => !node.children.length);
  const own = steps.slice(inherited);
  const partly = own.some((node) => node.kind === "reply" && node.cost === undefined);
  const cost = own.reduce((sum, node) => sum + (node.cost ?? 0), 0);
  return [
    some(nodes, "node"),
    tips.length > 1 && some(tips, "branch", "branches"),
    some(moves.filter((move) => move.kind === "jump"), "jump"),
    some(moves.filter((move) => move.kind === "rewind"), "rewind"),
    some(nodes.filter((node) => node.kind === "compaction"), "compaction"),
    some(tasks, "task"),
    complete && cost > 0 && `${partly ? "at least " : ""}${dollars(cost)}${inherited ? " since the fork" : ""}`,
    folder,
  ];
}
