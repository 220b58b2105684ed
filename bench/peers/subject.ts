import type { Part } from "../../src/testkit/model-server/script.ts";
import type { Program } from "./program.ts";
import type { Site } from "./site.ts";

/** One product, set up in a site. It hides how each is driven, so that a measure is the same code for all. */
export interface Subject {
  version: string;
  /** Its own tools' calls, as a model would make them. */
  read(path: string): Part;
  shell(command: string): Part;
  /** The command that answers one prompt and exits. */
  runOnce(prompt: string): Program;
  /** Starts its server, and resolves when that has answered a question about its conversations. */
  serve(): Promise<Service>;
}

export interface Service {
  /** A new conversation, with a client that follows it. */
  open(): Promise<Conversation>;
}

export interface Conversation {
  /** Resolves when the client has heard that the turn is over, with the text that it was streamed. */
  prompt(text: string): Promise<string>;
  /** The conversation's replies as they are in the product's files now, in any form that keeps plain text whole. */
  stored(): string;
}

export type SetUp = (site: Site) => Promise<Subject>;
