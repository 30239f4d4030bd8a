// The keyboard. Letters work everywhere but in the search box; the other keys only where nothing else wants them.

import { byId } from "./dom.js";
import { currentRoute, go } from "./route.js";
import { openSidebar } from "./sidebar.js";

const ALIASES = { ArrowUp: "k", ArrowDown: "j", ArrowLeft: "h", ArrowRight: "l", End: "f" };

/** `moves` maps keys to what they do in the graph. */
export function listenForKeys(moves) {
  const actions = {
    ...moves,
    d: () => go({ tab: currentRoute().tab === "changes" ? "transcript" : "changes" }),
    c: () => byId("session").hidden || byId("copy").click(),
    "/": () => openSidebar(true),
    "?": () => byId("help").showModal(),
  };
  byId("help-button").onclick = actions["?"];
  byId("help").onclick = () => byId("help").close();

  document.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || byId("help").open) return;
    if (event.key === "Escape") {
      openSidebar(false);
      byId("graph").focus();
    }
    const inGraph = event.target === byId("graph") || event.target === document.body;
    const action = actions[ALIASES[event.key] ?? event.key];
    if (!action || event.target === byId("query") || (event.key.length > 1 && !inGraph)) return;
    event.preventDefault();
    action();
  };
}
