// Pi's own RpcClient drives a prompt, a steer and a switch, and prints what it saw.
import { writeFileSync } from "node:fs";

const [clientModule, cliPath, ...args] = process.argv.slice(2);
const { RpcClient } = await import(clientModule);
const client = new RpcClient({ cliPath, provider: "openai-compatible", model: "fake", args });
const next = (type) => new Promise((resolve) => client.onEvent((event) => event.type === type && resolve(event)));
const texts = async () => (await client.getMessages()).map((message) => message.content[0].text ?? "(call)");

await client.start();
const [working, finished] = [next("tool_execution_start"), client.collectEvents()];
const dispositions = [await client.prompt("Wait for me")];
await working;
dispositions.push(await client.steer("Turn left"));
writeFileSync("steered", "");
const streamed = (await finished).map((event) => event.assistantMessageEvent).filter((e) => e?.type === "text_delta");

const first = await client.getState();
await client.newSession();
await client.promptAndWait("Elsewhere");
const elsewhere = await texts();
const { cancelled } = await client.switchSession(first.sessionFile);
await client.promptAndWait("Back again");
const isBack = (await client.getState()).sessionId === first.sessionId;
const streamedText = streamed.map((event) => event.delta).join("");
console.log(JSON.stringify({ dispositions, streamedText, elsewhere, cancelled, isBack, messages: await texts() }));
await client.stop();
