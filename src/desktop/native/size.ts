import { readFileSync } from "node:fs";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { FIRST_SIZE } from "../windows.ts";

export const SMALLEST = { width: 360, height: 400 };

const Size = z.object({
  width: z.int().min(SMALLEST.width),
  height: z.int().min(SMALLEST.height),
  maximized: z.boolean(),
});
export type Size = z.infer<typeof Size>;

/** A missing or damaged file costs only the size. */
export function readSize(file: string): Size {
  try {
    return Size.parse(JSON.parse(readFileSync(file, "utf8")));
  } catch {
    return { ...FIRST_SIZE, maximized: false };
  }
}

export function saveSize(file: string, size: Size): void {
  try {
    writeFileAtomic.sync(file, `${JSON.stringify(size)}\n`);
  } catch (error) {
    // A full disk must not keep a window from closing.
    console.error(error);
  }
}
