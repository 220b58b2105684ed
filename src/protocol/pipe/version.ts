/** Host and worker must agree on this number. Raise it with any change to `worker.ts` or `extensions.ts`. */
export const WORKER_PROTOCOL = 2;
