import { type AnyRequest, callEndpoint, type ServerAddress } from "../cli/client/http.ts";
import { type Endpoint, type EndpointName, endpoints, type ReplyOf, type RequestOf } from "../protocol/api.ts";

export type ApiClient = { [Name in EndpointName]: (request?: Partial<RequestOf<Name>>) => Promise<ReplyOf<Name>> };

/** The terminal's calls, with every reply checked against its schema. */
export function createApiClient(address: () => ServerAddress): ApiClient {
  const calls = Object.entries<Endpoint>(endpoints).map(([name, endpoint]) => [
    name,
    async (request: AnyRequest = {}) => endpoint.reply.parse(await callEndpoint(address(), endpoint, request)),
  ]);
  return Object.fromEntries(calls) as ApiClient;
}
