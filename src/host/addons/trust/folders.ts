import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { Rule } from "../../../protocol/config.ts";
import { BelayError } from "../../../protocol/failure.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import type { TrustedFolder, TrustOffer } from "../../../protocol/trust.ts";
import { openJsonFile } from "../../base/config/json-file.ts";
import type { Home } from "../../base/home.ts";
import type { ResourceSource } from "../../broker/resources.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { SKILL_PLACES, TEMPLATE_PLACES } from "../skills/places.ts";
import { hash, keepCopy } from "./code.ts";
import { type Survey, surveyWorkspace } from "./survey.ts";
import type { Admitted, Trust } from "./trust.ts";

const Answer = z.object({
  trusted: z.boolean(),
  answeredAt: z.number(),
  parts: z.record(z.string(), z.string()),
  rules: z.array(Rule),
});
type Answer = z.infer<typeof Answer>;

const TrustFile = z.object({ folders: z.record(z.string(), Answer).default({}) });

export interface FolderTrust extends Trust {
  offer(folder: string): Promise<TrustOffer>;
  /** Refuses to trust a folder that is no longer as it was shown. */
  answer(answer: Pick<TrustOffer, "folder" | "fingerprint"> & { trusted: boolean }): Promise<void>;
  /** Takes a real path, which need not exist any more. Resolves with whether there was an answer. */
  revoke(folder: string): Promise<boolean>;
  list(): TrustedFolder[];
  /** Gives a run the workspace's deny rules, and says what was not loaded. */
  resources: ResourceSource;
}

export function openTrust(home: Home): FolderTrust {
  const file = openJsonFile(home, join(home.root, "trust.json"), TrustFile, 0o600);
  const copies = join(home.root, "trusted");
  const answerFor = (folder: string): Answer | undefined => file.current().folders[folder];

  // The resource sources of one run ask at the same moment, and share one reading.
  const underWay = new Map<string, Promise<Survey>>();
  function survey(folder: string): Promise<Survey> {
    const reading = underWay.get(folder) ?? surveyWorkspace(home, folder).finally(() => underWay.delete(folder));
    underWay.set(folder, reading);
    return reading;
  }

  async function admitted(workspace: string): Promise<Admitted> {
    const found = answerFor(workspace)?.trusted ? await survey(workspace) : undefined;
    const answer = answerFor(workspace);

    // Deny rules outlast a change, or an agent could shed them by writing an extension.
    const rules = answer?.rules ?? [];
    if (!found || !answer?.trusted || changedParts(answer, found).length > 0) {
      return { skillFolders: [], templateFolders: [], extensionFolders: [], mcpServers: {}, rules };
    }

    const copy = join(copies, copyName(found));
    await keepCopy(copy, found.code);
    return {
      skillFolders: SKILL_PLACES.map((place) => join(workspace, place)),
      templateFolders: TEMPLATE_PLACES.map((place) => join(workspace, place)),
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
      return makeOffer(folder, await survey(folder), answerFor(folder));
    },

    async answer({ folder: typed, fingerprint, trusted }) {
      const folder = await resolveFolder(home, typed);
      const answeredAt = Date.now();
      if (!trusted) return save(folder, { trusted, answeredAt, parts: {}, rules: answerFor(folder)?.rules ?? [] });

      const found = await surveyWorkspace(home, folder);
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

    async resources(scope) {
      const { workspace, ownWorkspace } = scope.conversation().extra;
      if (ownWorkspace) return {};

      const answer = answerFor(workspace);
      if (answer?.trusted !== false) {
        for (const warning of warningsOf(makeOffer(workspace, await survey(workspace), answer))) {
          scope.warn({ layer: "config", ...warning });
        }
      }
      return { rules: answer?.rules };
    },
  };
}

function copyName({ parts }: Pick<Survey, "parts">): string {
  return hash(JSON.stringify(Object.entries(parts).sort()));
}

function fingerprintOf({ shown, parts }: Survey): string {
  return hash(JSON.stringify([shown, parts]));
}

function changedParts(answer: Answer, { parts }: Survey): string[] {
  return Object.keys({ ...answer.parts, ...parts }).filter((name) => answer.parts[name] !== parts[name]);
}

function makeOffer(folder: string, found: Survey, answer: Answer | undefined): TrustOffer {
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
