import { readFileSync } from "node:fs";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { FIRST_SIZE } from "../windows.ts";

export const SMALLEST = { width: 360, height: 400 };
export const ZOOM = { step: 1.1, least: 0.5, most: 3 };

/** How the last window was when it closed. */
const Remembered = z.object({
  width: z.int().min(SMALLEST.width),
  height: z.int().min(SMALLEST.height),
  maximized: z.boolean(),
  zoom: z.number().min(ZOOM.least).max(ZOOM.most).catch(1),
  language: z.string().optional(),
});
export type Remembered = z.infer<typeof Remembered>;

/** A missing or damaged file costs only that. */
export function recall(file: string): Remembered {
  try {
    return Remembered.parse(JSON.parse(readFileSync(file, "utf8")));
  } catch {
    return { ...FIRST_SIZE, maximized: false, zoom: 1 };
  }
}

export function remember(file: string, state: Remembered): void {
  try {
    writeFileAtomic.sync(file, `${JSON.stringify(state)}\n`);
  } catch (error) {
    // A full disk must not keep a window from closing.
    console.error(error);
  }
}
