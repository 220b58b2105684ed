import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { type Config, Rule } from "../../../protocol/config.ts";
import { BelayError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, textsIn, worded } from "../../../protocol/phrases/say.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import type { TrustedFolder, TrustOffer } from "../../../protocol/trust.ts";
import { type JsonFile, openJsonFile } from "../../base/config/json-file.ts";
import type { Home } from "../../base/home.ts";
import { isWithin } from "../../base/paths.ts";
import { keyInView } from "../../base/view.ts";
import type { ResourceSource } from "../../broker/broker.ts";
import type { RunHandle } from "../../run/handle.ts";
import { inheritDenials } from "../../sandbox/boundary/denials.ts";
import { originalOf } from "../../sandbox/boundary/draft-copies.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { SKILL_FOLDERS, TEMPLATE_FOLDERS } from "../skills/discover.ts";
import { SUBAGENT_FOLDERS } from "../subagents/discover.ts";
import { bringsAnything, type Code, hash, scanWorkspace, UNREADABLE, type WorkspaceScan } from "./scan.ts";

const COPIES = "trusted";

/** What a workspace brings of its own. */
export interface Admitted {
  /** Folders that hold skills, and folders that hold prompt templates. They need not exist. */
  skillFolders: string[];
  templateFolders: string[];
  subagentFolders: string[];
  /** Folders that hold extensions. These are the real paths of copies in Belay's home, which never change. */
  extensionFolders: string[];
  mcpServers: Config["mcpServers"];
  rules: Rule[];
}

const Answer = z.object({
  trusted: z.boolean(),
  answeredAt: z.number(),
  parts: z.record(z.string(), z.string()),
  agentSettings: z.record(z.string(), z.string()).optional(),
  rules: z.array(Rule),
});
type Answer = z.infer<typeof Answer>;

const TrustFile = z.object({ folders: z.record(z.string(), Answer).default({}) });

/** The person's answers about folders, and what each answer lets in. */
export class Trust {
  readonly #home: Home;
  readonly #file: JsonFile<z.infer<typeof TrustFile>>;
  /** The resource sources of one run ask at the same moment, and share one reading. */
  readonly #scans = new Map<string, Promise<WorkspaceScan>>();

  constructor(home: Home) {
    this.#home = home;
    this.#file = openJsonFile(home, join(home.root, "trust.json"), TrustFile, 0o600);
  }

  /** Nothing but the deny rules last trusted, unless the person trusts the folder with its executable parts as they stand now. */
  async admitted(workspace: string): Promise<Admitted> {
    const asked = this.#answers()[workspace];
    const found = asked?.trusted ? await this.#scan(workspace) : undefined;
    // Trust may have been taken back during the scan.
    const answer = found ? this.#answers()[workspace] : asked;

    // Deny rules outlast a change, or an agent could shed them by writing an extension.
    const rules = answer?.rules ?? [];
    if (!found || !answer?.trusted || changedParts(answer, found).length > 0) {
      return {
        skillFolders: [],
        templateFolders: [],
        subagentFolders: [],
        extensionFolders: [],
        mcpServers: {},
        rules,
      };
    }

    const copy = join(this.#home.root, COPIES, copyName(found));
    await keepCopy(copy, found.code);
    return {
      skillFolders: SKILL_FOLDERS.map((place) => join(workspace, place)),
      templateFolders: TEMPLATE_FOLDERS.map((place) => join(workspace, place)),
      subagentFolders: SUBAGENT_FOLDERS.map((place) => join(workspace, place)),
      extensionFolders: found.extensionPlaces.map((place) => join(copy, place)),
      mcpServers: found.mcpServers,
      rules,
    };
  }

  /** Whether the folder is trusted with these settings of another agent as they now stand. They are paths from it. */
  async admitsSettings(folder: string, names: string[]): Promise<boolean> {
    if (!this.#answers()[folder]?.trusted) return false;

    const found = await this.#scan(folder);
    const answer = this.#answers()[folder];
    if (!answer?.trusted || changedParts(answer, found).length > 0) return false;
    return !changedSettings(answer, found).some((name) => names.includes(name));
  }

  async offer(typed: string): Promise<TrustOffer> {
    const folder = await resolveFolder(this.#home, typed);
    return makeOffer(folder, await this.#scan(folder), this.#answers()[folder]);
  }

  /** Refuses to trust a folder that is no longer as it was shown. */
  async answer({ trusted, ...shown }: { folder: string; fingerprint: string; trusted: boolean }): Promise<void> {
    const folder = await resolveFolder(this.#home, shown.folder);
    const answer = { trusted, answeredAt: Date.now() };
    if (!trusted) return this.#save(folder, { ...answer, parts: {}, rules: this.#answers()[folder]?.rules ?? [] });

    const found = await scanWorkspace(this.#home, folder);
    if (fingerprintOf(found) !== shown.fingerprint) {
      const message = say("trust.changedMeanwhile", { folder });
      throw new BelayError({ layer: "usage", code: "FOLDER_CHANGED", message, hint: say("trust.lookAgain") });
    }
    await this.#save(folder, { ...answer, parts: found.parts, agentSettings: found.agentSettings, rules: found.rules });
  }

  /** Takes a real path, which need not exist any more. Resolves with whether there was an answer. */
  async revoke(folder: string): Promise<boolean> {
    if (!Object.hasOwn(this.#answers(), folder)) return false;
    await this.#save(folder, undefined);
    return true;
  }

  list(): TrustedFolder[] {
    return Object.entries(this.#answers()).map(([folder, { trusted, answeredAt }]) => ({
      folder,
      trusted,
      answeredAt,
    }));
  }

  /** The deny rules that trusted folders bring to work in these. */
  denials(folders: string[]): Rule[] {
    return Object.entries(this.#answers()).flatMap(([folder, { rules }]) => inheritDenials(folder, rules, folders));
  }

  /** Gives a run the deny rules of its folders and their repositories, and says what was not loaded. */
  readonly resources: ResourceSource = async (run, _hosts, broker) => {
    const { workspace, ownWorkspace, attachedDirs = [] } = run.conversation().extra;
    const copied = broker.copied();
    const rules = this.denials([workspace, ...attachedDirs].map((folder) => originalOf(folder, copied)));
    const declines = (folder: string): boolean => this.#isDeclined(originalOf(folder, copied));
    if (copied) return { rules, declined: declines(workspace), declines };
    if (ownWorkspace) return { rules };

    const answer = this.#answers()[workspace];
    const mayBeNews = answer ? answer.trusted : bringsAnything(workspace);
    if (mayBeNews) warnOfUnloaded(run, makeOffer(workspace, await this.#scan(workspace), answer));
    return { rules, declined: declines(workspace), declines };
  };

  /** The nearest answer counts, since a subfolder is given the instructions of the folders above it. */
  #isDeclined(workspace: string): boolean {
    const above = Object.entries(this.#answers()).filter(([folder]) => isWithin(folder, workspace));
    const [nearest] = above.toSorted(([one], [other]) => other.length - one.length);
    return nearest?.[1].trusted === false;
  }

  #answers(): Record<string, Answer> {
    return this.#file.current().folders;
  }

  #scan(folder: string): Promise<WorkspaceScan> {
    const key = keyInView(folder);
    const scan = this.#scans.get(key) ?? scanWorkspace(this.#home, folder).finally(() => this.#scans.delete(key));
    this.#scans.set(key, scan);
    return scan;
  }

  async #save(folder: string, answer: Answer | undefined): Promise<void> {
    const copies = join(this.#home.root, COPIES);
    // Listed first, so that a copy which another process makes meanwhile is not taken for a stale one.
    const names = await readdir(copies).catch(() => []);
    const { folders } = this.#file.update(() => [{ path: ["folders", folder], value: answer }]);

    const wanted = Object.values(folders).map(copyName);
    const stale = names.filter((name) => !wanted.some((kept) => name.startsWith(kept)));
    await Promise.all(stale.map((name) => rm(join(copies, name), { recursive: true, force: true })));
  }
}

function copyName({ parts }: Pick<WorkspaceScan, "parts">): string {
  return hash(JSON.stringify(Object.entries(parts).sort()));
}

function fingerprintOf({ shown, parts, agentSettings }: WorkspaceScan): string {
  return hash(JSON.stringify([shown, parts, agentSettings]));
}

function changedParts(answer: Answer, { parts }: WorkspaceScan): string[] {
  return Object.keys({ ...answer.parts, ...parts }).filter((name) => answer.parts[name] !== parts[name]);
}

function changedSettings(answer: Answer, { agentSettings }: WorkspaceScan): string[] {
  return Object.entries(agentSettings)
    .filter(([name, digest]) => digest === UNREADABLE || digest !== answer.agentSettings?.[name])
    .map(([name]) => name);
}

/** A part's key is stored with the answer. Most are paths. */
function namePart(key: string): Text {
  const [, server, dependent] = /^MCP server (.*)$|^what the MCP server (.*) is built on$/s.exec(key) ?? [];
  if (server) return say("trust.server", { name: server });
  if (dependent) return say("trust.serverPackages", { name: dependent });
  return key === "deny rules" ? say("trust.denyRules") : key;
}

function makeOffer(folder: string, found: WorkspaceScan, answer: Answer | undefined): TrustOffer {
  const lapsed = answer?.trusted ? changedParts(answer, found) : [];
  const changed = answer?.trusted ? [...lapsed, ...changedSettings(answer, found)] : [];
  const offer = worded({ folder, fingerprint: fingerprintOf(found), changed: changed.map(namePart), ...found.shown });

  if (answer?.trusted) return { ...offer, state: lapsed.length > 0 ? "changed" : "trusted" };
  if (answer) return { ...offer, state: "declined" };
  return {
    ...offer,
    state: Object.values(found.shown).some((list) => Array.isArray(list) && list.length > 0) ? "unasked" : "empty",
  };
}

function warnOfUnloaded(run: RunHandle, offer: TrustOffer): void {
  const { folder, state, extensions, servers, skills, templates, subagents, rules, ignored, problems } = offer;
  const warn = (code: string, message: Text, hint?: Text): void => run.warn({ layer: "config", code, message, hint });
  const review = say("trust.review", { folder: quoteWords([folder]) });

  if (state === "unasked") {
    // Other agents' settings are for those agents to mention.
    if ([extensions, servers, skills, templates, subagents, rules, ignored, problems].flat().length === 0) return;
    const message = say("trust.notTrusted");
    warn("NOT_TRUSTED", message, review);
  } else if (state === "changed") {
    const message = say("trust.lapsed", { changed: say("system.list", { parts: textsIn(offer, "changed") }) });
    warn("TRUST_LAPSED", message, review);
  } else {
    const message = say("trust.ignored", { ignored: ignored.join("; ") });
    if (ignored.length > 0) warn("SETTING_IGNORED", message);
    for (const problem of textsIn(offer, "problems")) warn("BAD_WORKSPACE", problem);
  }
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
