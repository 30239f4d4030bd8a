// Numbers and times in words.

const AGES = [["y", 365 * 86400], ["d", 86400], ["h", 3600], ["m", 60]];
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const CLOCK = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const SECONDS = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export const short = (id) => id.slice(0, 12);
export const compact = (number) => COMPACT.format(number).replace("K", "k");
export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
export const dollars = (cost) => `$${cost.toFixed(cost < 0.1 ? 3 : 2)}`;
export const tokensAt = (node) =>
  Number.isNaN(node.tokens) ? "…" : (node.counted === undefined ? "≈" : "") + compact(node.tokens);

export const clock = (time) => CLOCK.format(time);
export const seconds = (time) => SECONDS.format(time);
export const day = (time) => DAY.format(time);
export const moment = (time) => new Date(time).toLocaleString();

export function age(time) {
  const passed = (Date.now() - time) / 1000;
  const [unit, length] = AGES.find(([, length]) => passed >= length) ?? [];
  return unit ? `${Math.floor(passed / length)}${unit} ago` : "just now";
}
