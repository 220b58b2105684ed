import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import type { Config } from "../../../protocol/config.ts";
import { Rule } from "../../../protocol/config.ts";
import { BelayError } from "../../../protocol/failure.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import type { TrustedFolder, TrustOffer } from "../../../protocol/trust.ts";
import { openJsonFile } from "../../base/config/json-file.ts";
import type { Home } from "../../base/home.ts";
import type { ResourceSource } from "../../broker/broker.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { SKILL_FOLDERS, TEMPLATE_FOLDERS } from "../skills/discover.ts";
import type { Code, WorkspaceScan } from "./scan.ts";
import { hash, scanWorkspace } from "./scan.ts";

/** What a workspace brings of its own. */
export interface Admitted {
  /** Folders that hold skills, and folders that hold prompt templates. They need not exist. */
  skillFolders: string[];
  templateFolders: string[];
  /** Folders that hold extensions. These are the real paths of copies in Belay's home, which never change. */
  extensionFolders: string[];
  mcpServers: Config["mcpServers"];
  rules: Rule[];
}

const Answer = z.object({
  trusted: z.boolean(),
  answeredAt: z.number(),
  parts: z.record(z.string(), z.string()),
  rules: z.array(Rule),
});
type Answer = z.infer<typeof Answer>;

const TrustFile = z.object({ folders: z.record(z.string(), Answer).default({}) });

export interface Trust {
  /** Nothing but the deny rules last trusted, unless the person trusts the folder with its executable parts as they stand now. */
  admitted(workspace: string): Promise<Admitted>;
  offer(folder: string): Promise<TrustOffer>;
  /** Refuses to trust a folder that is no longer as it was shown. */
  answer(answer: Pick<TrustOffer, "folder" | "fingerprint"> & { trusted: boolean }): Promise<void>;
  /** Takes a real path, which need not exist any more. Resolves with whether there was an answer. */
  revoke(folder: string): Promise<boolean>;
  list(): TrustedFolder[];
  /** Gives a run the workspace's deny rules, and says what was not loaded. */
  resources: ResourceSource;
}

export function openTrust(home: Home): Trust {
  const file = openJsonFile(home, join(home.root, "trust.json"), TrustFile, 0o600);
  const copies = join(home.root, "trusted");
  const answerFor = (folder: string): Answer | undefined => file.current().folders[folder];

  // The resource sources of one run ask at the same moment, and share one reading.
  const underWay = new Map<string, Promise<WorkspaceScan>>();
  function scan(folder: string): Promise<WorkspaceScan> {
    const reading = underWay.get(folder) ?? scanWorkspace(home, folder).finally(() => underWay.delete(folder));
    underWay.set(folder, reading);
    return reading;
  }

  async function admitted(workspace: string): Promise<Admitted> {
    const asked = answerFor(workspace);
    const found = asked?.trusted ? await scan(workspace) : undefined;
    // Trust may have been taken back during the scan.
    const answer = found ? answerFor(workspace) : asked;

    // Deny rules outlast a change, or an agent could shed them by writing an extension.
    const rules = answer?.rules ?? [];
    if (!found || !answer?.trusted || changedParts(answer, found).length > 0) {
      return { skillFolders: [], templateFolders: [], extensionFolders: [], mcpServers: {}, rules };
    }

    const copy = join(copies, copyName(found));
    await keepCopy(copy, found.code);
    return {
      skillFolders: SKILL_FOLDERS.map((place) => join(workspace, place)),
      templateFolders: TEMPLATE_FOLDERS.map((place) => join(workspace, place)),
      extensionFolders: found.extensionPlaces.map((place) => join(copy, place)),
      mcpServers: found.mcpServers,
      rules,
    };
  }

  async function save(folder: string, answer: Answer | undefined): Promise<void> {
    // Listed first, so that a copy which another process makes meanwhile is not taken for a stale one.
    const names = await readdir(copies).catch(() => []);
    const { folders } = file.update(() => [{ path: ["folders", folder], value: answer }]);

    const wanted = Object.values(folders).map(copyName);
    const stale = names.filter((name) => !wanted.some((kept) => name.startsWith(kept)));
    await Promise.all(stale.map((name) => rm(join(copies, name), { recursive: true, force: true })));
  }

  return {
    admitted,

    async offer(typed) {
      const folder = await resolveFolder(home, typed);
      return makeOffer(folder, await scan(folder), answerFor(folder));
    },

    async answer({ folder: typed, fingerprint, trusted }) {
      const folder = await resolveFolder(home, typed);
      const answeredAt = Date.now();
      if (!trusted) return save(folder, { trusted, answeredAt, parts: {}, rules: answerFor(folder)?.rules ?? [] });

      const found = await scanWorkspace(home, folder);
      if (fingerprintOf(found) !== fingerprint) {
        const message = `${folder} has changed since it was shown, so it was not trusted.`;
        throw new BelayError({ layer: "usage", code: "FOLDER_CHANGED", message, hint: "Look at it again." });
      }
      await save(folder, { trusted, answeredAt, parts: found.parts, rules: found.rules });
    },

    async revoke(folder) {
      if (!Object.hasOwn(file.current().folders, folder)) return false;
      await save(folder, undefined);
      return true;
    },

    list: () =>
      Object.entries(file.current().folders).map(([folder, { trusted, answeredAt }]) => ({
        folder,
        trusted,
        answeredAt,
      })),

    async resources(run) {
      const { workspace, ownWorkspace } = run.conversation().extra;
      if (ownWorkspace) return {};

      const answer = answerFor(workspace);
      if (answer?.trusted !== false) {
        for (const warning of warningsOf(makeOffer(workspace, await scan(workspace), answer))) {
          run.warn({ layer: "config", ...warning });
        }
      }
      return { rules: answer?.rules };
    },
  };
}

function copyName({ parts }: Pick<WorkspaceScan, "parts">): string {
  return hash(JSON.stringify(Object.entries(parts).sort()));
}

function fingerprintOf({ shown, parts }: WorkspaceScan): string {
  return hash(JSON.stringify([shown, parts]));
}

function changedParts(answer: Answer, { parts }: WorkspaceScan): string[] {
  return Object.keys({ ...answer.parts, ...parts }).filter((name) => answer.parts[name] !== parts[name]);
}

function makeOffer(folder: string, found: WorkspaceScan, answer: Answer | undefined): TrustOffer {
  const changed = answer?.trusted ? changedParts(answer, found) : [];
  const offer = { folder, fingerprint: fingerprintOf(found), changed, ...found.shown };

  if (answer?.trusted) return { ...offer, state: changed.length > 0 ? "changed" : "trusted" };
  if (answer) return { ...offer, state: "declined" };
  return { ...offer, state: Object.values(found.shown).some((list) => list.length > 0) ? "unasked" : "empty" };
}

function warningsOf(offer: TrustOffer): { code: string; message: string; hint?: string }[] {
  const { folder, state, changed, ignored, problems } = offer;
  const hint = `To review them: belay trust ${quoteWords([folder])}`;

  if (state === "unasked") {
    const message =
      "This folder is not trusted, so its own skills, extensions, MCP servers and settings are not loaded.";
    return [{ code: "NOT_TRUSTED", message, hint }];
  }
  if (state === "changed") {
    const message = `This folder has changed since you trusted it (${changed.join(", ")}), so its own skills, extensions and MCP servers are not loaded.`;
    return [{ code: "TRUST_LAPSED", message, hint }];
  }

  const message = `A workspace can only add deny rules and MCP servers. Ignored in .belay/config.json: ${ignored.join("; ")}.`;
  return [
    ...(ignored.length > 0 ? [{ code: "SETTING_IGNORED", message }] : []),
    ...problems.map((problem) => ({ code: "BAD_WORKSPACE", message: problem })),
  ];
}

/** The folder appears whole or not at all, also when several processes make it at once. */
async function keepCopy(folder: string, code: Code): Promise<void> {
  if (code.size === 0 || existsSync(folder)) return;

  const draft = `${folder}.${randomUUID()}`;
  try {
    for (const [name, content] of code) {
      await mkdir(dirname(join(draft, name)), { recursive: true });
      await writeFile(join(draft, name), content, { flag: "wx" });
    }
    await rename(draft, folder);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (!existsSync(folder)) throw error;
  }
}
