/** Something is missing, and the message tells the person how to supply it. */
export class SetupError extends Error {}
