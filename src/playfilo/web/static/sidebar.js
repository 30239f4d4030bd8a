// The list of sessions, which gives way to the hits while there is a query.

import { byId, choice, el, oneAtATime } from "./dom.js";
import { linkTo } from "./route.js";
import { ask } from "./source.js";
import { age, short } from "./words.js";

const SESSIONS_AT_ONCE = 100;
const TYPING_PAUSE = 150;

export function createSidebar() {
  const [list, input] = [byId("list"), byId("query")];
  let [sessions, limit, scope] = [[], SESSIONS_AT_ONCE, "project"];
  let chosenScope, currentId, typing, drawn;
  const showScope = choice(byId("scopes"), (value) => {
    chosenScope = value;
    refresh();
  });

  async function load() {
    scope = chosenScope ?? "project";
    sessions = await ask("sessions", { scope, limit });
    if (!sessions.length && !chosenScope) sessions = await ask("sessions", { scope: (scope = "all"), limit });
    showScope(scope);
    if (!input.value.trim()) listSessions();
  }

  function listSessions() {
    const items = sessions.map((session) => sessionItem(session, scope === "all"));
    if (sessions.length === limit) items.push(el("button.page", { onclick: listMore }, "Older sessions"));
    fill(items, "No sessions here yet.");
  }

  function listMore() {
    limit *= 2;
    refresh();
  }

  function fill(items, otherwise) {
    const content = el("div", {}, items.length ? items : el("p.empty", {}, otherwise));
    if (content.innerHTML !== drawn) {
      const focused = list.contains(document.activeElement) && document.activeElement.href;
      drawn = content.innerHTML;
      list.replaceChildren(content);
      items.find((item) => item.href === focused)?.focus();
    }
    markCurrent();
  }

  function markCurrent() {
    for (const item of list.querySelectorAll(".session")) item.ariaCurrent = item.dataset.id === currentId;
  }

  const refresh = oneAtATime(async () => {
    await load();
    const query = input.value.trim();
    if (!query) return;
    await ask("search", { query, scope }).then(
      (hits) => fill(hits.map((hit) => hitItem(hit, query)), "Nothing matches."),
      (error) => fill([], error.message),
    );
  });

  input.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(refresh, TYPING_PAUSE);
  };
  byId("sidebar").onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("a, button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key] ?? (event.key === "Enter" && event.target === input ? 1 : 0);
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  };
  byId("sidebar").onclick = (event) => event.target.closest("a") && openSidebar(false);
  byId("menu").onclick = () => openSidebar(!document.body.classList.contains("drawer"));
  byId("session").addEventListener("pointerdown", () => openSidebar(false));

  return {
    load,
    newest: () => sessions[0]?.id,
    mark(sessionId) {
      currentId = sessionId;
      markCurrent();
    },
  };
}

/** Where there is no room for it beside the graph, the sidebar is a drawer. */
export function openSidebar(open) {
  document.body.classList.toggle("drawer", open);
  byId("menu").setAttribute("aria-expanded", open);
  if (open) byId("query").focus();
}

function sessionItem({ id, title, updated, origin, folder, fork }, withFolder) {
  const facts = [age(updated), fork && "fork", origin !== "playfilo" && origin, withFolder && folder.split("/").at(-1)];
  const attributes = { href: linkTo({ session: id }), "data-id": id };
  return el("a.session", attributes, el("span", {}, title), el("small", {}, facts.filter(Boolean).join(" · ")));
}

function hitItem({ node, session, time, speaker, snippet }, query) {
  const words = query.match(/[\p{L}\p{N}_]+/gu) ?? [];
  const pieces = words.length ? snippet.split(new RegExp(`(${words.join("|")})`, "iu")) : [snippet];
  return el(
    "a.hit",
    { href: linkTo({ session, node: short(node), tab: "transcript" }) },
    el("span", {}, pieces.map((piece, index) => (index % 2 ? el("mark", {}, piece) : piece))),
    el("small", {}, `${speaker} · ${age(time)}`),
  );
}
