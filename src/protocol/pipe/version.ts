/** Host and worker must agree on this number. Raise it with any change to `worker.ts`. */
export const WORKER_PROTOCOL = 1;
