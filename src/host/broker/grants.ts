import { isAbsolute } from "node:path";
import { VariableName } from "../../protocol/conversations.ts";
import { notFound, usageError } from "../../protocol/failure.ts";
import { HOST_FORMS, NamedHost } from "../../protocol/hosts.ts";
import type { NewGrant, StoredGrant } from "../../protocol/permission.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import { inField } from "../base/config/invalid-input.ts";
import type { Home } from "../base/home.ts";
import { absolutePath, isWithin, realPath } from "../base/paths.ts";
import { hiddenPaths } from "../sandbox/boundary/boundary.ts";
import { resolveFolder } from "../sandbox/boundary/folders.ts";
import { attempt, inspect } from "../sandbox/inspect.ts";
import type { Holder } from "../store/grants.ts";
import type { Store } from "../store/store.ts";
import { type Grant, grantForPath } from "./policy/rules.ts";

/** The grants in force, as a person sees and changes them. A change holds from the next call, in every process. */
export interface Grants {
  list(): StoredGrant[];
  add(grant: NewGrant): Promise<StoredGrant>;
  revoke(id: number): void;
}

export function createGrants(home: Home, store: Store): Grants {
  async function findHolder({ folder, conversationId }: NewGrant): Promise<Holder> {
    if (conversationId && folder === undefined) return { conversationId: store.conversation(conversationId).id };
    if (folder !== undefined && !conversationId)
      return { folder: await inField("folder", () => resolveFolder(home, folder)) };
    throw usageError("INVALID_INPUT", say("approvals.folderOrConversation"));
  }

  return {
    list: () => store.grants.list(),

    async add(wanted) {
      const { key, scope } = inField("value", () => toGrant(home, wanted));
      return store.grants.add(await findHolder(wanted), key, scope);
    },

    revoke(id) {
      if (!store.grants.delete(id)) throw notFound(say("approvals.noGrant", { id }));
    },
  };
}

function toGrant(home: Home, { kind, value }: NewGrant): Grant {
  switch (kind) {
    case "env":
      if (!VariableName.safeParse(value).success) refuse(say("approvals.notAVariable", { value }));
      return { key: `env ${value}`, scope: say("approvals.variable", { value }) };
    case "host":
      if (!NamedHost.safeParse(value).success) refuse(say("approvals.notAHost", { value, forms: HOST_FORMS }));
      return { key: `host ${value}`, scope: say("approvals.connections", { host: value }) };
    case "read":
      return grantForPath("read", resolvePath(home, value));
    case "write":
      return grantForPath("mount", resolveWritable(home, value));
  }
}

function resolvePath(home: Home, typed: string): string {
  if (!isAbsolute(typed) && !/^~($|\/)/.test(typed)) refuse(say("approvals.notFullPath", { typed }));

  const path = attempt(() => realPath(absolutePath(typed, "/", home.userHome)));
  if (!path || !inspect(path)) refuse(say("approvals.missing", { path: typed }));
  if (hiddenPaths(home).some((secret) => isWithin(secret, path))) {
    refuse(say("approvals.secretPlace", { path }));
  }
  if (path === "/" || /^\/(?:proc|sys|dev|run|var\/run)(?:\/|$)/.test(path)) {
    refuse(say("approvals.systemPlace", { path }));
  }
  return path;
}

function resolveWritable(home: Home, typed: string): string {
  const path = resolvePath(home, typed);
  if (hiddenPaths(home).some((secret) => isWithin(path, secret))) {
    refuse(say("approvals.holdsSecrets", { path }));
  }
  if (/\/\.(?:git|belay|gitconfig)(?:\/|$)/i.test(path)) {
    refuse(say("approvals.runsCode", { path }));
  }
  return path;
}

function refuse(message: Text): never {
  throw usageError("INVALID_INPUT", message);
}
