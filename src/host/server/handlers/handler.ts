import type { EndpointName, ReplyOf, RequestOf } from "../../../protocol/api.ts";

export type HandlersOf<Table> = {
  [Name in keyof Table & EndpointName]: (request: RequestOf<Name>) => ReplyOf<Name> | Promise<ReplyOf<Name>>;
};

export async function done(work: unknown): Promise<Record<string, never>> {
  await work;
  return {};
}
