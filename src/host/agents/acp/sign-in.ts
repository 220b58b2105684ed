import { constants, ftruncateSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type AuthMethod, RequestError } from "@agentclientprotocol/sdk";
import { z } from "zod";
import type { Failure } from "../../../protocol/failure.ts";
import { say, sentences, worded } from "../../../protocol/phrases/say.ts";
import { attempt, openReal } from "../../sandbox/inspect.ts";
import type { AcpAgent } from "./agents.ts";

const { O_RDONLY, O_WRONLY, O_NONBLOCK } = constants;
/** Long enough for one of the person's own sessions to finish a write. */
const WRITING_MS = 200;

const KeyMethod = z.object({ id: z.string(), vars: z.array(z.object({ name: z.string() })).min(1) });

export function needsSignIn(error: unknown): boolean {
  return error instanceof RequestError && error.code === RequestError.authRequired().code;
}

/** The id of a way to sign in that needs only variables which the agent has. */
export function keyMethod(agent: AcpAgent, methods: AuthMethod[], env: Record<string, string>): string | undefined {
  const isOffered = methods.some(({ id }) => id === agent.keyMethod);
  if (isOffered && agent.keys.some((name) => env[name])) return agent.keyMethod;

  const withKeys = methods.flatMap((method) => KeyMethod.safeParse(method).data ?? []);
  return withKeys.find(({ vars }) => vars.every(({ name }) => env[name]))?.id;
}

export function signInFailure({ id, name, signIn, state, usesRoutes }: AcpAgent, methods: AuthMethod[]): Failure {
  const ways = methods.map((method) => method.description || method.name).join("; ");
  const steps = [
    signIn ? say("agents.runSignIn", { signIn }) : say("agents.signInItself"),
    !signIn && ways && say("agents.signInWays", { ways }),
    state.length === 0 && say("agents.nameState", { id }),
    usesRoutes ? say("agents.thenContinueOrPick") : say("agents.thenContinue"),
  ];
  const hint = sentences(...steps);
  return worded({ layer: "agent", code: "AGENT_SIGN_IN", message: say("agents.needsSignIn", { name }), hint });
}

/** Some agents rewrite their sign-in in place. If one is killed in the middle of that, the last whole one is put back. */
export class SignInKeeper {
  readonly #paths: string[];
  readonly #whole = new Map<string, string>();

  constructor(paths: string[]) {
    this.#paths = paths;
    this.remember();
  }

  remember(): void {
    for (const path of this.#paths) {
      const text = readState(path);
      if (text !== undefined && isJson(text)) this.#whole.set(path, text);
    }
  }

  /** A file that has gone stays so: that is how one signs out. */
  async mend(): Promise<void> {
    for (const [path, whole] of this.#whole) {
      const found = readState(path);
      if (found === undefined || isJson(found)) continue;

      await sleep(WRITING_MS);
      if (readState(path) !== found) continue;
      attempt(() => {
        using file = openReal(path, O_WRONLY | O_NONBLOCK);
        ftruncateSync(file.fd);
        writeFileSync(file.fd, whole);
      });
    }
  }
}

/** The agent could have put a link in its place. */
export function readState(path: string): string | undefined {
  return attempt(() => {
    using file = openReal(path, O_RDONLY | O_NONBLOCK);
    return readFileSync(file.fd, "utf8");
  });
}

function isJson(text: string): boolean {
  return attempt(() => JSON.parse(text)) !== undefined;
}
