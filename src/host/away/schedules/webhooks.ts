import { createHmac, hash, randomBytes, timingSafeEqual } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { UNDATED } from "../../store/schedules.ts";

export interface Delivery {
  /** By their names in lower case. */
  headers: Record<string, string>;
  body: Buffer;
}

export function makeSecret(): string {
  return `whsec_${randomBytes(32).toString("base64")}`;
}

/** Gives what tells this delivery from all others, or nothing if it is not signed with the secret. */
export function verifyDelivery(secret: string, { headers, body }: Delivery): string | undefined {
  // GitHub signs the body alone, so only that can tell a delivery which is sent again.
  const signature = headers["x-hub-signature-256"];
  if (signature !== undefined) {
    const expected = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
    const isSigned = timingSafeEqual(hash("sha256", signature, "buffer"), hash("sha256", expected, "buffer"));
    return isSigned ? UNDATED + hash("sha256", body) : undefined;
  }

  try {
    new Webhook(secret).verify(body, headers, { jsonParse: false });
    return `id ${headers["webhook-id"]}`;
  } catch {
    return undefined;
  }
}
