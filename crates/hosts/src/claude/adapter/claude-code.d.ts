/** The part of Claude Code's API for mods that this one uses. */
declare module "claude-code" {
  export type Effort = string | number;

  export interface Usage {
    model: string;
  }

  export interface AgentInfo {
    id: string;
    teammateId?: string;
    description: string;
    type: string;
    parentId?: string;
    /** Every request that was billed to it, summed by model. */
    usage?: Usage[];
    lastRequest?: { effort?: Effort };
  }

  export type ChildPiece = { stream: "stdout" | "stderr"; text: string } | { exit: unknown };

  export interface EngineInterface {
    agent: { list(): Promise<AgentInfo[]> };
    clock: { sleep(ms: number): Promise<unknown> };
    command: { register(command: { name: string; description: string }): Promise<unknown> };
    env: {
      get(name: string): Promise<string | undefined>;
      set(name: string, value: string): Promise<unknown>;
    };
    process: {
      run(
        argv: readonly string[],
        init?: { stdin?: string; terminal?: true; timeoutMs?: number },
      ): Promise<{ stdout: string; stderr: string }>;
      open(request: { argv: string[]; env: Record<string, string> }): Promise<{ token: unknown }>;
      send(args: { token: unknown; text: string }): Promise<void>;
      read(args: { token: unknown }): Promise<ChildPiece>;
      close(args: { token: unknown }): Promise<void>;
    };
    session: { id(): Promise<string>; cwd(): Promise<string> };
    ui: { log(text: string): void; status(text: string | undefined): void };
  }

  export interface AgentSpawnInput {
    tool_use_id: string;
    prompt: string;
    description: string;
    subagentType: string;
    provider: { tier: string };
    model?: string;
    parentModel: string;
    parentAgentId?: string;
    fork: boolean;
    workflow?: object;
    resume?: object;
  }

  export interface AgentSpawnResult {
    agentId?: string;
    teammateId?: string;
    deny?: string;
  }

  export interface TurnStepInput {
    turnId: string;
    index: number;
    model: string;
    effort?: Effort;
    agentId?: string;
  }

  export type TurnStepChunk =
    | { kind: "text"; index: number; text: string }
    | { kind: "stop"; stopReason: "end_turn"; usage: null };

  export interface TurnStepResult {
    turnId: string;
    index: number;
    answer: string;
    toolUses: readonly unknown[];
    /** The tools that the API ran itself. */
    serverToolUses?: readonly { name: string }[];
    stopReason: string | null;
    usage: Usage | null;
  }

  export interface HttpInit {
    headers?: Record<string, string>;
    body?: string | { base64: string };
  }

  interface Events {
    "agent.spawn": [AgentSpawnInput, AgentSpawnResult];
    "command.run": [{ command: string }, unknown];
    "http.fetch": [{ url: string; init?: HttpInit }, unknown];
    "session.start": [{ surface: string | null; isInteractive: boolean }, unknown];
    "tool.call": [{ tool_use_id: string }, unknown];
    "tool.judge": [{ agentId?: string }, unknown];
    "tool.run": [{ tool_use_id: string; effort?: unknown; isolation?: unknown }, unknown];
    "turn.complete": [{ agentId?: string; reason: string }, unknown];
  }

  export interface Dispatch {
    signal: AbortSignal;
    origin: { plugin: string };
  }

  /** What `next` also has in a `catch` handler. */
  export interface Caught {
    called: boolean;
    error: { kind: string; message?: string };
  }

  type Hook<Name extends keyof Events, More = unknown> = (
    $: EngineInterface,
    e: Events[Name][0],
    next: ((e: Events[Name][0]) => Promise<Events[Name][1]>) & Dispatch & More,
  ) => Events[Name][1] | Promise<Events[Name][1]>;

  type StepHook<More = unknown> = (
    $: EngineInterface,
    e: TurnStepInput,
    next: ((e: TurnStepInput) => AsyncGenerator<TurnStepChunk, TurnStepResult>) & Dispatch & More,
  ) => AsyncGenerator<TurnStepChunk, TurnStepResult>;

  export interface On {
    <Name extends keyof Events>(name: Name, hook: Hook<Name>): void;
    <Name extends keyof Events>(
      name: Name,
      matcher: object,
      hook: Hook<Name>,
    ): { catch(handler: Hook<Name, Caught>): void };
    (
      name: "turn.step",
      matcher: object,
      hook: StepHook,
    ): { catch(handler: StepHook<Caught>): void };
  }
}
