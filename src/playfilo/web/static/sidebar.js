// The list of sessions, which gives way to the hits while there is a query.

import { betweenClicks, byId, choice, el, oneAtATime } from "./dom.js";
import { prefer, preferred } from "./preferences.js";
import { linkTo } from "./route.js";
import { ask, isLive } from "./source.js";
import { age, short } from "./words.js";

const SESSIONS_AT_ONCE = 100;
const TYPING_PAUSE = 150;

export function createSidebar() {
  const [list, input] = [byId("list"), byId("query")];
  let [sessions, limit, scope] = [[], SESSIONS_AT_ONCE, "project"];
  let chosenScope = preferred("scope");
  let currentId, typing, drawn, opensFirst;
  const showScope = choice(byId("scopes"), chooseScope);

  function chooseScope(value) {
    chosenScope = prefer("scope", value);
    refresh();
  }

  async function load() {
    scope = chosenScope ?? "project";
    sessions = await ask("sessions", { scope, limit });
    if (!sessions.length && !chosenScope) sessions = await ask("sessions", { scope: (scope = "all"), limit });
    showScope(scope);
    await betweenClicks();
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

  function fill(items, ...otherwise) {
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
    if (query) await ask("search", { query, scope }).then((hits) => listHits(hits, query), (error) => fill([], error.message));
    if (!opensFirst || query !== input.value.trim()) return;
    opensFirst = false;
    const first = list.querySelector("a, button");
    first?.focus();
    if (first?.href) first.click();
  });

  function listHits(hits, query) {
    const items = hits.map((hit) => hitItem(hit, query));
    if (!isLive || scope === "all") return fill(items, "Nothing matches.");
    const widen = el("button.page", { onclick: () => chooseScope("all") }, "Search all projects");
    fill(items, "Nothing matches in this project.", widen);
  }

  input.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(refresh, TYPING_PAUSE);
  };
  byId("sidebar").onkeydown = (event) => {
    if (event.key === "Enter" && event.target === input) {
      event.preventDefault();
      clearTimeout(typing);
      opensFirst = true;
      refresh();
    }
    const stops = [input, ...list.querySelectorAll("a, button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  };
  byId("sidebar").onclick = (event) => event.target.closest("a") && openSidebar(false);
  byId("menu").onclick = () => openSidebar(!document.body.classList.contains("drawer"));
  // The drawer must not cover what has the pointer or the keyboard.
  for (const type of ["pointerdown", "focusin"]) byId("session").addEventListener(type, () => openSidebar(false));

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
  const hadFocus = byId("sidebar").contains(document.activeElement);
  document.body.classList.toggle("drawer", open);
  byId("menu").setAttribute("aria-expanded", open);
  if (open) byId("query").focus();
  else if (hadFocus && !byId("sidebar").checkVisibility()) document.activeElement.blur();
}

const projectOf = (folder) => folder.split("/").at(-1);

function sessionItem({ id, title, updated, origin, folder, fork }, withFolder) {
  const facts = [age(updated), fork && "fork", origin !== "playfilo" && origin, withFolder && projectOf(folder)];
  const attributes = { href: linkTo({ session: id }), "data-id": id };
  return el("a.session", attributes, el("span", { dir: "auto" }, title), el("small", {}, facts.filter(Boolean).join(" · ")));
}

function hitItem({ node, session, time, speaker, snippet }, query) {
  const words = query.match(/[\p{L}\p{N}_]+/gu) ?? [];
  const pieces = words.length ? snippet.split(new RegExp(`(${words.join("|")})`, "iu")) : [snippet];
  return el(
    "a.hit",
    { href: linkTo({ session: session?.id, node: short(node), tab: "transcript", find: query }) },
    el("span", { dir: "auto" }, pieces.map((piece, index) => (index % 2 ? el("mark", {}, piece) : piece))),
    session && el("small.home", { title: session.title }, session.title),
    el("small", {}, [session && projectOf(session.folder), speaker, age(time)].filter(Boolean).join(" · ")),
  );
}
