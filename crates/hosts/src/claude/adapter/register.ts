/**
 * spawngate's mod for Claude Code: its hooks. Claude Code skips a hook that fails, so each one
 * that gates has a `catch` that refuses.
 */

import type {
  Caught,
  EngineInterface,
  On,
  TurnStepChunk,
  TurnStepInput,
  TurnStepResult,
} from "claude-code";
import { type Call, Gate } from "./gate.ts";
import { Server } from "./server.ts";

const AGENT_HEADER = "x-claude-code-agent-id";
const ANY = /./;
const STAMPED_TOOLS = ["Agent", "Task", "Skill", "Workflow", "SendMessage"];
const KEPT_STAMPS = 100;
const GREETING_TIMEOUT_MS = 10_000;
/** A rule answers sooner than this. Claude Code would not exit until a tick had run out. */
const QUICK_ANSWER_MS = 500;
const TICK_SECONDS = 2;
/** Claude Code ends a subagent whose request has been silent for some minutes. */
const TICKS_BETWEEN_SIGNS_OF_LIFE = 15;

let started: Gate | undefined;
let stamps: string[] = [];
let waiting = 0;
const calls = new Map<string, Call>();

function gate(): Gate {
  if (!started) throw new Error("the mod has not started");
  return started;
}

function failure({ error }: Caught): string {
  const why = error.message ?? "it gave no answer in time";
  return `spawngate did not let this subagent run: ${why}. Do not retry; go on without a subagent.`;
}

/** Tells the settings hook that the mod has seen this call or command, and will gate what it starts. */
async function stamp($: EngineInterface, id: string): Promise<void> {
  stamps = [...stamps.slice(1 - KEPT_STAMPS), id];
  await $.env.set("SPAWNGATE_CLAUDE_SEEN", stamps.join(" "));
}

/**
 * Waits for the operator, and yields now and then. A hook's time runs out unless a call on `$` is
 * in flight, and `$.clock.sleep` does not count as one.
 */
async function* patiently<T>(
  $: EngineInterface,
  answer: Promise<T>,
): AsyncGenerator<TurnStepChunk, T> {
  const isSettled = answer.then(
    () => true,
    () => true,
  );
  if (await Promise.race([isSettled, $.clock.sleep(QUICK_ANSWER_MS).then(() => false)])) {
    return await answer;
  }
  const tick = () => $.process.run(["sleep", `${TICK_SECONDS}`]).then(() => false);
  waiting += 1;
  $.ui.status("waiting for you to choose a subagent's model");
  try {
    for (let ticks = 1; !(await Promise.race([isSettled, tick()])); ticks++) {
      if (ticks % TICKS_BETWEEN_SIGNS_OF_LIFE === 0) yield { kind: "text", index: 0, text: "" };
    }
    return await answer;
  } finally {
    waiting -= 1;
    if (waiting === 0) $.ui.status(undefined);
  }
}

/** A made-up last reply: nothing is sent, and the subagent ends with `text` as its answer. */
function* endWith(step: TurnStepInput, text: string): Generator<TurnStepChunk, TurnStepResult> {
  yield { kind: "text", index: 0, text };
  yield { kind: "stop", stopReason: "end_turn", usage: null };
  const { turnId, index } = step;
  return { turnId, index, answer: text, toolUses: [], stopReason: "end_turn", usage: null };
}

async function* holdStep(
  $: EngineInterface,
  step: TurnStepInput,
  send: (step: TurnStepInput) => AsyncGenerator<TurnStepChunk, TurnStepResult>,
  signal: AbortSignal,
): AsyncGenerator<TurnStepChunk, TurnStepResult> {
  const agent = gate().subject(step.agentId);
  if (!agent) return yield* send(step);
  const isQuick = gate().hasAnswer(agent);
  const clearing = gate().clear(agent, { model: step.model, effort: step.effort }, signal);
  const answer = isQuick ? await clearing : yield* patiently($, clearing);
  if ("stop" in answer) return yield* endWith(step, answer.stop);
  const reply = yield* send({ ...step, ...answer });
  if (reply.usage) gate().count(agent, reply);
  return reply;
}

export function register(on: On): void {
  on("session.start", async ($, e, next) => {
    const hasTerminal = e.isInteractive && e.surface === "terminal";
    const server = new Server({
      run: (argv, stdin) => $.process.run(argv, { stdin, timeoutMs: GREETING_TIMEOUT_MS }),
      runOnTerminal: hasTerminal ? (argv) => $.process.run(argv, { terminal: true }) : undefined,
      pause: () => $.process.run(["sleep", "0.5"]),
      open: async (argv, env) => {
        const { token } = await $.process.open({ argv, env });
        return {
          send: (text) => $.process.send({ token, text }),
          read: () => $.process.read({ token }),
          close: () => $.process.close({ token }),
        };
      },
    });
    // Only a process that another Claude Code started can be a teammate.
    const isNested = Boolean(await $.env.get("CLAUDECODE"));
    const greeting = isNested ? await server.greet().catch(() => undefined) : undefined;
    started = new Gate(server, {
      isAttended: e.isInteractive,
      teammate: greeting?.teammate,
      id: () => $.session.id(),
      dir: () => $.session.cwd(),
      agents: () => $.agent.list(),
      tell: (text) => $.ui.log(text),
    });

    if (greeting?.teammate) {
      on("turn.step", {}, async function* ($, e, next) {
        return yield* e.agentId ? next(e) : holdStep($, e, (step) => next(step), next.signal);
      }).catch(async function* (_$, e, next) {
        return yield* next.called ? next(e) : endWith(e, failure(next));
      });
    }
    // `doctor` reads the list of commands, which takes no request to a model.
    if (await $.env.get("SPAWNGATE_CLAUDE_DOCTOR")) {
      const description = await server.send({ event: "ping" }).then(() => "live", String);
      await $.command.register({ name: "spawngate-doctor", description });
    }
    return next(e);
  });

  on("tool.call", { tool: STAMPED_TOOLS }, async ($, e, next) => {
    await stamp($, e.tool_use_id);
    return next(e);
  });

  on("command.run", async ($, e, next) => {
    await stamp($, `${await $.session.id()}/${e.command}`);
    return next(e);
  });

  // This is the call as every other hook has left it.
  on("tool.run", { tool: ["Agent", "Task"] }, (_$, e, next) => {
    calls.set(e.tool_use_id, { effort: e.effort, isolation: e.isolation });
    return next(e).finally(() => calls.delete(e.tool_use_id));
  });

  on("agent.spawn", {}, async ($, e, next) => {
    if (e.resume) return next(e);
    const wait = patiently($, gate().admit(e, calls.get(e.tool_use_id) ?? {}, next.signal));
    let progress = await wait.next();
    while (!progress.done) progress = await wait.next();
    const answer = progress.value;
    if ("stop" in answer) return { deny: answer.stop };
    const spawned = next(answer.model ? { ...e, model: answer.model } : e);
    await gate().start(e, answer, spawned);
    return spawned;
  }).catch((_$, e, next) => (next.called ? next(e) : { deny: failure(next) }));

  on("turn.step", { agentId: ANY }, async function* ($, e, next) {
    return yield* holdStep($, e, (step) => next(step), next.signal);
  }).catch(async function* (_$, e, next) {
    return yield* next.called ? next(e) : endWith(e, failure(next));
  });

  on("http.fetch", { init: { headers: { [AGENT_HEADER]: ANY } } }, async (_$, e, next) => {
    const agent = e.init?.headers?.[AGENT_HEADER];
    if (!agent || next.origin.plugin !== "engine") return next(e);
    const answer = await gate().guard(agent, e, next.signal);
    return "stop" in answer ? { deny: answer.stop } : next(answer);
  }).catch((_$, e, next) => (next.called ? next(e) : { deny: failure(next) }));

  on("tool.judge", { agentId: ANY }, (_$, e, next) =>
    e.agentId ? gate().duringSafetyCheck(e.agentId, () => next(e)) : next(e),
  );

  on("turn.complete", async (_$, e, next) => {
    const agent = started?.subject(e.agentId);
    if (agent) await started?.complete(agent, e.reason).catch(() => {});
    return next(e);
  });
}
