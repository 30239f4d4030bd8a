// The keyboard. Letters work everywhere but in a text box; the other keys only where nothing else wants them.

import { byId } from "./dom.js";
import { currentRoute, go } from "./route.js";
import { openSidebar } from "./sidebar.js";

const ALIASES = { ArrowUp: "k", ArrowDown: "j", ArrowLeft: "h", ArrowRight: "l", End: "f" };

/** Shows a pane and gives it the keyboard. A graph that stands beside the others keeps it, so that the arrows go on. */
function enter(tab) {
  const isBeside = !byId("tabs").querySelector("[value=graph]").checkVisibility() && byId("graph").checkVisibility();
  if (!(isBeside && tab === "graph")) go({ tab: (document.body.dataset.tab = tab) });
  if (!isBeside || tab === "graph") byId(tab).focus();
}

/** `moves` maps keys to what they do in the graph. */
export function listenForKeys(moves) {
  const actions = {
    ...moves,
    g: () => enter("graph"),
    t: () => enter("transcript"),
    d: () => enter(currentRoute().tab === "changes" ? "transcript" : "changes"),
    r: () => byId("session").hidden || byId("raw").click(),
    c: () => byId("session").hidden || byId("copy").click(),
    "/": () => openSidebar(true),
    "?": () => byId("help").showModal(),
  };
  byId("help-button").onclick = actions["?"];
  byId("help").onclick = () => byId("help").close();

  document.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || byId("help").open) return;
    if (event.key === "Escape") {
      event.preventDefault();
      openSidebar(false);
      if (byId("graph").checkVisibility()) byId("graph").focus();
      else byId(document.body.dataset.tab).focus();
    }
    const inGraph = event.target === byId("graph") || event.target === document.body;
    const action = actions[ALIASES[event.key] ?? event.key];
    if (!action || event.target.matches("input") || (event.key.length > 1 && !inGraph)) return;
    event.preventDefault();
    action();
  };
}
