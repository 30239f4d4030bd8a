// Playfilo's process. It lives for one turn, and the end of its input stops it.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const PROTOCOL = 1;
const MAX_LINE = 32 * 1024 * 1024;
const PARTING_MS = 5000;

/** Each record from Playfilo goes to the handler of its type. Gives the last, which says how the turn ended. */
export async function runChild(turn, handlers, signal) {
  const { python } = JSON.parse(readFileSync(new URL("setup.json", import.meta.url), "utf8"));
  const child = spawn(python, ["-P", "-m", "playfilo.hosts.openclaw"], { cwd: "/" });
  let ending;
  let complaint = "";
  let killing;
  const closed = new Promise((resolve) => child.on("close", (code, killedBy) => resolve(killedBy ?? code)));
  child.on("error", (error) => (complaint = error.message));
  child.stderr.setEncoding("utf8").on("data", (text) => (complaint = (complaint + text).slice(-2000)));
  child.stdin.on("error", () => {}); // It has ended, and `closed` says how.

  const stop = () => {
    child.stdin.end();
    killing ??= setTimeout(() => child.kill("SIGKILL"), PARTING_MS);
  };
  const answer = async (record) => {
    let line;
    try {
      line = JSON.stringify({ ...(await handlers[record.type](record)), question: record.question });
      if (Buffer.byteLength(line) > MAX_LINE) throw new Error(`The result is over the limit of ${MAX_LINE >> 20} MB.`);
    } catch (error) {
      line = JSON.stringify({ error: String(error?.message ?? error), question: record.question });
    }
    child.stdin.write(`${line}\n`);
  };

  child.stdin.write(`${JSON.stringify({ protocol: PROTOCOL, ...turn })}\n`);
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  try {
    for await (const line of createInterface({ input: child.stdout })) {
      const record = JSON.parse(line);
      if (record.type === "end") ending = record;
      else if ("question" in record) void answer(record);
      else await handlers[record.type]?.(record);
    }
  } finally {
    signal?.removeEventListener("abort", stop);
    stop();
    child.stdout.resume();
    await closed;
    clearTimeout(killing);
  }
  if (ending || signal?.aborted) return ending ?? { aborted: true };
  const cause = complaint.trim().split("\n").at(-1) || `it ended with ${await closed}`;
  return { error: `Playfilo stopped: ${cause}. If it was moved, run \`playfilo install openclaw\` again.` };
}
