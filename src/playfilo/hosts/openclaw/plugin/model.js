// OpenClaw's choice of model, in Playfilo's terms.

const PROTOCOLS = ["anthropic-messages", "openai-responses", "openai-completions", "google-generative-ai"];
const THINKING = { adaptive: "medium", max: "xhigh", ultra: "xhigh" };

/** Why OpenClaw's own runtime must take this route. OpenClaw also asks before it knows all of it. */
export function unsupported({ api, preparedAuth, request } = {}) {
  if (api && !PROTOCOLS.includes(api)) return `Playfilo does not speak ${api}`;
  if (preparedAuth?.mode && !/^api.key$/.test(preparedAuth.mode)) return "Playfilo signs in only with an API key";
  if (request?.proxy || request?.tls || request?.auth) return "Playfilo cannot follow this provider's request settings";
}

export function modelOf(model, key, budget) {
  const { input, output, cacheRead, cacheWrite } = model.cost ?? {};
  return {
    provider: model.provider.toLowerCase(),
    id: model.id,
    api: model.api,
    base_url: model.baseUrl,
    key: key || undefined,
    headers: Object.fromEntries(Object.entries(model.headers ?? {}).filter(([, value]) => typeof value === "string")),
    options: {
      context_window: budget ?? model.contextWindow,
      max_output: model.maxTokens,
      images: model.input?.includes("image"),
      reasoning: model.reasoning,
      prices: input > 0 && output > 0 ? { input, output, cache_read: cacheRead, cache_write: cacheWrite } : undefined,
    },
  };
}

export const thinkingOf = (level) => THINKING[level] ?? level;
