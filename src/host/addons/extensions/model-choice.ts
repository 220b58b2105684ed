import type { OfferedModel } from "../../../protocol/pipe/extensions.ts";
import type { Models } from "../../models/models.ts";

/**
 * The models that extensions may move to or ask. A route that an extension declared is not among them, or its code
 * could send the conversation to any address.
 */
export async function offeredModels(
  { setup }: Models,
  isDeclared: (route: string) => boolean,
): Promise<OfferedModel[]> {
  const routes = (await setup.listRoutes()).filter(
    ({ id, enabled, problem }) => enabled && !problem && !isDeclared(id),
  );

  return routes.flatMap(({ id: provider, apis: [api = ""], models }) =>
    models.map(({ id, name, contextWindow, thinking, images }): OfferedModel => {
      return {
        provider,
        id,
        name,
        api,
        contextWindow,
        reasoning: thinking,
        input: images ? ["text", "image"] : ["text"],
      };
    }),
  );
}
