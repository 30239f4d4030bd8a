// What Playfilo tells of a turn, passed on to whoever watches it in OpenClaw.

import { addToTranscript } from "./transcript.js";

const COUNTS = ["input", "output", "cacheRead", "cacheWrite"];

export class Progress {
  messages = [];
  #streamed = { text: "", thinking: "" };
  #started = 0;
  #finished = 0;
  #attempts = 0;
  #lastRow;

  constructor(sdk, params) {
    Object.assign(this, { sdk, params });
  }

  /** By the type of Playfilo's record. */
  handlers = {
    reply: async () => {
      this.#streamed = { text: "", thinking: "" };
      this.#attempts += 1;
      this.params.onRunProgress?.({ reason: "model_call" });
      await this.params.onAssistantMessageStart?.();
    },
    text: ({ text }) => this.#stream("text", "assistant", text, this.params.onPartialReply),
    thinking: ({ text }) => {
      const isWanted = this.params.reasoningLevel === "stream" || this.params.streamReasoningInNonStreamModes;
      return this.#stream("thinking", "thinking", text, isWanted ? this.params.onReasoningStream : undefined);
    },
    tool: ({ id, name, arguments: args }) => {
      this.#started += 1;
      return this.emit("tool", { phase: "start", name, toolCallId: id, args: this.sdk.sanitizeToolArgs(args) });
    },
    message: ({ message }) => this.#add(message),
    compaction: ({ phase, completed }) => this.emit("compaction", { phase, completed }),
    notice: ({ text }) => this.sdk.embeddedAgentLog.warn(`Playfilo: ${text}`),
  };

  async emit(stream, data) {
    const { runId, sessionKey, onAgentEvent } = this.params;
    this.sdk.emitAgentEvent({ runId, sessionKey, stream, data });
    await onAgentEvent?.({ stream, data });
  }

  /** Fields of the attempt's result. */
  get facts() {
    const replies = this.messages.filter(({ role }) => role === "assistant");
    const last = replies.at(-1);
    const answer = last && last.stopReason !== "toolUse" && textOf(last);
    const sum = (read) => replies.reduce((total, { usage }) => total + read(usage), 0);
    const counts = Object.fromEntries(COUNTS.map((name) => [name, sum((usage) => usage[name])]));
    return {
      messagesSnapshot: this.messages,
      assistantTexts: answer ? [answer] : [],
      lastAssistant: last,
      currentAttemptAssistant: last,
      currentAttemptCompletedAssistant: last,
      assistantTranscriptOwned: Boolean(last),
      assistantTranscriptIdempotencyKey: this.#lastRow,
      attemptUsage: last && { ...counts, total: sum((usage) => usage.totalTokens) },
      assistantTurns: replies.length,
      itemLifecycle: { startedCount: this.#started, completedCount: this.#finished, activeCount: 0 },
    };
  }

  async #stream(kind, stream, delta, listener) {
    const text = (this.#streamed[kind] += delta);
    if (this.params.suppressLiveStreamOutput || this.params.silentExpected) return;
    await this.emit(stream, { text, delta, itemId: `${this.params.runId}:${this.#attempts}` });
    await listener?.({ text, delta });
  }

  async #add(message) {
    const row = await addToTranscript(this.sdk, this.params, message, this.messages.push(message));
    if (message.role === "assistant") {
      this.#lastRow = row;
      return this.params.hostCapabilities.reportOutputTokens?.(message.usage.output);
    }
    const { toolName: name, toolCallId, isError, content } = message;
    this.#finished += 1;
    const result = this.sdk.sanitizeToolResult({ content });
    await this.emit("tool", { phase: "result", name, toolCallId, isError, result });
  }
}

function textOf({ content }) {
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}
