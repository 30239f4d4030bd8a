// Building elements. A string child is always text, never markup.

export const byId = (id) => document.getElementById(id);

/** `name` is a tag with its classes, as in "span.tag.files". */
export const el = (name, attributes, ...children) =>
  build((tag) => document.createElement(tag), name, attributes, children);

export const svg = (name, attributes, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, attributes, children);

/** Makes a group of buttons a choice. Returns the function that shows which is chosen. */
export function choice(group, onChoose) {
  const buttons = [...group.querySelectorAll("button[value]")];
  for (const button of buttons) button.onclick = () => onChoose(button.value);
  return (value) => buttons.forEach((button) => button.setAttribute("aria-pressed", button.value === value));
}

export function notice(text) {
  byId("notice").textContent = text;
  byId("notice").hidden = !text;
}

/** Wraps `work` so that calls never overlap, and all those made while one runs become a single further call. */
export function oneAtATime(work) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      await work().catch((error) => notice(error.message));
    }
    running = false;
  };
}

// A click is lost if its element is replaced, or moves away, between press and release.
const ENDS_OF_A_PRESS = ["pointerup", "pointercancel", "contextmenu", "blur"];
let released, release;
addEventListener("pointerdown", (event) => {
  release?.();
  if (event.target.closest(".row, a, button, summary")) released = new Promise((resolve) => (release = resolve));
});
for (const type of ENDS_OF_A_PRESS) addEventListener(type, () => release && setTimeout(release));

/** Whoever redraws unasked waits for this first. */
export const betweenClicks = () => released;

function build(create, name, attributes, children) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element[key] = value;
    else if (value !== undefined) element.setAttribute(key, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
