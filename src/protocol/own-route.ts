/** The route of a model that the agent reaches by its own sign-in, as in `own/default`. */
export const OWN_ROUTE = "own";
export const OWN_DEFAULT = "default";
