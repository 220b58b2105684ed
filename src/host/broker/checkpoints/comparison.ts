import { fstatSync } from "node:fs";
import { join, sep } from "node:path";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { ABSENT, type Change, type Entry, foldersAbove, isFullySame, isOfRepository, isOversized } from "./entry.ts";
import { differences } from "./git/losses.ts";
import { isRelinked } from "./hard-links.ts";
import { openRegular } from "./large.ts";
import { lastingPart, type Reader, sizeIn, stampOf } from "./reader.ts";
import type { Rescue } from "./rescue.ts";
import type { Gap } from "./summary.ts";

/** Finds what differs between the checkpoints round a call. A side with no copy makes a gap, so a rewind never acts on it. */
export class Comparison {
  readonly #reader: Reader;
  readonly #changes: Change[] = [];
  readonly #gaps: Gap[] = [];
  /** Changes with a side that has no copy. */
  readonly #lacking: Change[] = [];

  constructor(reader: Reader) {
    this.#reader = reader;
  }

  add(root: Change): void {
    if (!isOfRepository(root)) {
      this.#compare(root.path, root.before, root.after);
      return;
    }

    const found = [...differences(this.#reader.copies, root.before, root.after)];
    if (found.length > 0) this.#changes.push(root);
    for (const { path, before, after } of found) {
      if (before.kind === "uncopied" && after.kind === "absent") {
        this.#gaps.push({ path: join(root.path, path), cause: before.cause });
      }
    }
  }

  /** Leaves out the `covered` paths that lack a copy, since another checkpoint has them. */
  async finish(rescue: Rescue, covered?: Set<string>): Promise<{ changes: Change[]; gaps: Gap[] }> {
    const arrived = new Set(this.#lacking.flatMap(({ after }) => (isOversized(after) ? lastingPart(after.stamp) : [])));
    const vanished = new Set<string>();
    const allowed = { ...rescue };

    for (const change of this.#lacking) {
      await yieldToEventLoop();
      const { path, before, after } = change;
      const wasMoved = before.kind === "uncopied" && arrived.has(lastingPart(before.stamp));
      if (covered?.has(path) || (!wasMoved && (await this.#rescue(change, allowed)))) continue;

      const lacking = before.kind === "uncopied" ? before : after;
      if (lacking.kind === "uncopied") this.#gaps.push({ path, cause: lacking.cause });
      if (before.kind === "uncopied") vanished.add(lastingPart(before.stamp));
    }
    return this.#keepMoved(vanished);
  }

  #compare(path: string, before: Entry, after: Entry, inIgnored?: true): void {
    if (before === after) return;
    const ignored = inIgnored ?? before.ignored ?? after.ignored;

    if (before.kind === "uncopied" || after.kind === "uncopied") {
      // A bare repository has a scan of its own.
      const cause = before.kind === "uncopied" && before.cause;
      const differs = stampIn(before) !== stampIn(after) && cause !== "bare_repository";
      if (differs || cause === "repository") this.#lacking.push({ path, before, after: { ...after, ignored } });
      return;
    }

    const isChanged = !isFullySame(before, after) || isRelinked({ before, after });
    if (isChanged) this.#changes.push({ path, before, after: { ...after, ignored } });
    if (listingOf(before) === listingOf(after)) return;

    const old = this.#reader.copies.treeOf(before).entries;
    const now = this.#reader.copies.treeOf(after).entries;
    for (const name of new Set([...old.keys(), ...now.keys()])) {
      this.#compare(path + sep + name, old.get(name) ?? ABSENT, now.get(name) ?? ABSENT, ignored);
    }
  }

  /** Copies the large sides of a change after all, where it would otherwise have cost what was there before. */
  async #rescue({ path, before, after }: Change, allowed: Rescue): Promise<boolean> {
    const copied = allowed.copied.get(path);
    const kept = copied?.kind === "file" && this.#reader.copies.large.has(copied.hash) ? copied : before;
    const held = allowed.held.get(path);
    const isIntact = held && isOversized(kept) && lastingPart(stampOf(fstatSync(held.fd))) === lastingPart(kept.stamp);
    if (!(isIntact || kept.kind === "file") || (after.kind === "uncopied" && !isOversized(after))) return false;

    const bytes = [kept, after].reduce((sum, entry) => sum + (isOversized(entry) ? sizeIn(entry.stamp) : 0), 0);
    // A copy of the earlier content is of no use without one of what replaced it.
    if (bytes > Math.max(allowed.bytes, kept.kind === "file" ? this.#reader.maxFileBytes : 0)) return false;
    allowed.bytes -= bytes;

    using present = isOversized(after) ? openRegular(path) : undefined;
    const old = isIntact ? await this.#reader.readLarge(held) : kept;
    const now = present ? await this.#reader.readLarge(present) : after;
    if (!old || !now || now.kind === "uncopied") return false;

    // Metadata is not read with such a copy, and what is unknown must not look like a change.
    const metadata = old.metadata ?? now.metadata;
    this.#compare(path, { ...old, metadata }, { ...now, metadata }, after.ignored);
    return true;
  }

  /** What had no copy cannot be put back where it was, so it must not be deleted from where it was moved to. */
  #keepMoved(vanished: Set<string>): { changes: Change[]; gaps: Gap[] } {
    if (vanished.size === 0) return { changes: this.#changes, gaps: this.#gaps };

    const moved = new Set<string>();
    for (const { path, after } of this.#changes) {
      const stats = after.kind === "absent" ? undefined : inspect(path);
      if (stats && vanished.has(lastingPart(stampOf(stats)))) moved.add(path);
    }
    return {
      changes: this.#changes.filter(({ path }) => ![path, ...foldersAbove(path)].some((place) => moved.has(place))),
      gaps: [...this.#gaps, ...[...moved].map((path): Gap => ({ path, cause: "moved" }))],
    };
  }
}

function stampIn(entry: Entry): string | undefined {
  return "stamp" in entry ? entry.stamp : undefined;
}

function listingOf(entry: Entry): string | undefined {
  return entry.kind === "folder" ? entry.tree : undefined;
}
