// The address says what is shown. Without a node the page follows the head, and without a session the newest one.

export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (route) => `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;

/** With `replace`, as for a key held down, the step leaves nothing for the Back button. */
export function go(changes, { replace = false } = {}) {
  location[replace ? "replace" : "assign"](linkTo({ ...currentRoute(), ...changes }));
}
