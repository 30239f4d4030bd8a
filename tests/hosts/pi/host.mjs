// A host that embeds Pi: it binds no extensions, prompts, and disposes at once.
const [folder, file, prompt] = process.argv.slice(2);
const { createAgentSession, SessionManager } = await import(`${folder}/dist/index.js`);
const { session } = await createAgentSession({ sessionManager: SessionManager.open(file) });
await session.prompt(prompt);
console.log(session.getLastAssistantText());
session.dispose();
