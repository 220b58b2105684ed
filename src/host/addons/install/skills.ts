import { rm } from "node:fs/promises";
import { basename, dirname, join, relative, sep } from "node:path";
import { conflict, notFound } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Added, Addition } from "../../../protocol/skills.ts";
import type { Home } from "../../base/home.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { ONLY_OWN_TOOLS } from "../skills/checks.ts";
import { findSkills, SKILL_FOLDERS } from "../skills/discover.ts";
import { readSkill, type Skill } from "../skills/skill.ts";
import { ConfinedReader } from "../trust/confined-reader.ts";
import { Copier, folderName, moveIntoPlace, nameTaken } from "./copy.ts";
import type { Fetched, Staging } from "./fetch.ts";
import { badSource } from "./source.ts";

/** Where repositories keep the skills that they publish. Some have a stub or a template outside it. */
const PUBLISHED = ["skills", join("skills", ".curated")];

/** Copies a source's skills into the home: all of them, or none. */
export async function addSkills(
  home: Home,
  fetched: Fetched,
  staging: Staging,
  { only, replace }: Omit<Addition, "source">,
): Promise<Added> {
  const isMain = /^skill\.md$/i.test(basename(fetched.path));
  const path = isMain ? dirname(fetched.path) : fetched.path;
  const root = isWithin(fetched.root, path) ? fetched.root : path;
  const copier = new Copier(home, { ...fetched, root }, staging);
  const chosen = choose(await skillsIn(copier.reader, path), only, fetched.name);

  const own = await ownSkills(home);
  const moves = chosen.map((skill) => {
    // A skill with no name of its own would be called after the staging folder.
    const isNameless = dirname(dirname(skill.path)) === staging.folder && skill.name === basename(root);
    const name = isNameless ? folderName(fetched.name) : skill.name;
    const twin = own.find((other) => sameName(other.name, name));
    const place = twin ? entryOf(home, twin) : join(home.root, "skills", folderName(name));
    return { name, from: dirname(skill.path), draft: join(staging.folder, "drafts", folderName(name)), place };
  });

  const taken = moves.filter(({ place }) => inspect(place)).map(({ name }) => name);
  if (taken.length > 0 && !replace) {
    throw nameTaken(taken.join(", "));
  }
  for (const { from, draft } of moves) await copier.copy(from, draft);
  for (const { draft, place } of moves) await moveIntoPlace(draft, place);
  return { names: moves.map(({ name }) => name) };
}

/** By its name or the path of its SKILL.md. Of a link, only the link goes. Gives what it has removed. */
export async function removeSkill(home: Home, name: string): Promise<string> {
  const wanted = name.replace(/^\/?skill:/, "");
  const skill = (await ownSkills(home)).find((one) => one.path === name || sameName(one.name, wanted));
  if (!skill) {
    const hint = say("install.switchOff");
    throw notFound(say("install.noSkill", { wanted, root: join(home.root, "skills") }), hint);
  }

  const entry = entryOf(home, skill);
  await rm(entry, { recursive: true });
  return entry;
}

async function skillsIn(reader: ConfinedReader, folder: string): Promise<Skill[]> {
  const read = async (places: string[]): Promise<Skill[]> => {
    const found = await Promise.all(places.map((place) => findSkills(reader, join(folder, place))));
    return Promise.all(found.flat().map((one) => readSkill(one, { reader, tools: ONLY_OWN_TOOLS })));
  };

  const all = await read(["."]);
  if (all.some(({ path }) => dirname(path) === folder)) return all;

  const published = await read(PUBLISHED);
  if (published.length > 0) return published;
  return all.length > 0 ? all : read(SKILL_FOLDERS);
}

function choose(all: Skill[], only: string[] = [], source: string): Skill[] {
  if (all.length === 0) throw badSource(say("install.noSkillFile", { source }));

  const unknown = only.find((name) => !all.some((skill) => sameName(skill.name, name)));
  if (unknown)
    throw notFound(say("install.noSuchSkill", { source, unknown }), say("install.itHas", { all: namesOf(all) }));

  const named = all.filter(({ name }) => only.length === 0 || only.some((one) => sameName(one, name)));
  const broken = named.find(({ content }) => !content);
  if (broken) {
    const why = broken.findings.map(({ message }) => message).join(" ");
    const others = named.filter(({ content }) => content);
    const hint = others.length > 0 ? say("install.nameSkills", { others: namesOf(others) }) : undefined;
    throw badSource(say("install.badSkill", { name: broken.name, why }), hint);
  }
  // Repositories keep a copy of a skill for each agent.
  return named.filter(
    ({ name }, index) => named.findIndex((one) => sameName(folderName(one.name), folderName(name))) === index,
  );
}

async function ownSkills(home: Home): Promise<Skill[]> {
  const own = join(home.root, "skills");
  const reader = new ConfinedReader(home, { own });
  return Promise.all((await findSkills(reader, own)).map((one) => readSkill(one, { reader, tools: ONLY_OWN_TOOLS })));
}

/** A skill's folder, or its link. One that lies in a linked collection is the person's to change, not Belay's. */
function entryOf(home: Home, { name, path }: Skill): string {
  const own = join(home.root, "skills");
  const entry = /^skill\.md$/i.test(basename(path)) ? dirname(path) : path;
  const inside = relative(own, entry);
  if (inside && realPath(dirname(entry)) === join(realPath(own), dirname(inside))) return entry;
  throw conflict(
    say("install.partOf", { name, folder: join(own, inside.split(sep)[0] ?? "") }),
    say("install.changeThere"),
  );
}

function sameName(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}

function namesOf(skills: Skill[]): string {
  return skills.map(({ name }) => name).join(", ");
}
