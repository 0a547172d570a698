// COUNT one-turn sessions at once through pi's SDK, with their sessions stored.
const { createAgentSession, DefaultResourceLoader, ModelRuntime, SessionManager, SettingsManager, getAgentDir } =
  await import(process.env.PI_SDK);

const cwd = process.cwd();
const modelRuntime = await ModelRuntime.create();
const settingsManager = SettingsManager.inMemory({});
// What can be shared is, so that the peer does no needless work.
const resourceLoader = new DefaultResourceLoader({ cwd, agentDir: getAgentDir(), settingsManager });
await resourceLoader.reload();

await Promise.all(
  Array.from({ length: Number(process.argv[2]) }, async () => {
    const { session } = await createAgentSession({
      model: modelRuntime.getModel("far", "small"),
      tools: ["read", "grep", "find", "ls"],
      sessionManager: SessionManager.create(cwd),
      modelRuntime,
      resourceLoader,
      settingsManager,
    });
    await session.prompt("leaf");
    if (session.getLastAssistantText() !== "done") throw new Error("a child gave no answer");
    session.dispose();
  }),
);
