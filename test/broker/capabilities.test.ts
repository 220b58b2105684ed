import * as fc from "fast-check";
import { expect, test } from "vitest";
import { CAPABILITY_LIFETIME_MS, Capabilities } from "../../src/host/broker/capabilities.ts";

const FIELDS = ["toolCallId", "conversationId", "action", "canonicalTarget", "argsHash"];
const claims = fc.record(Object.fromEntries(FIELDS.map((field) => [field, fc.string()])));
const check = (...parts) => fc.assert(fc.property(...parts), { seed: 3, numRuns: 200 });

test("a capability is good for its own call, once", () => {
  check(claims, (claim) => {
    const capabilities = new Capabilities();
    const capability = capabilities.issue(claim);
    expect([1, 2].map(() => capabilities.redeem(capability, { ...claim }))).toEqual(["valid", "spent"]);
  });
});

test("a claim that differs in any field fails, and uses the capability up", () => {
  check(claims, fc.constantFrom(...FIELDS), fc.string({ minLength: 1 }), (claim, field, more) => {
    const capabilities = new Capabilities();
    const capability = capabilities.issue(claim);
    expect(capabilities.redeem(capability, { ...claim, [field]: claim[field] + more })).not.toBe("valid");
    expect(capabilities.redeem(capability, claim)).toBe("spent");
  });
});

test("a copy of a capability, and one from another issuer, are forged", () => {
  check(claims, (claim) => {
    const capabilities = new Capabilities();
    expect(capabilities.redeem({ ...capabilities.issue(claim) }, claim)).toBe("forged");
    expect(capabilities.redeem(new Capabilities().issue(claim), claim)).toBe("forged");
  });
});

test("a capability is valid until its time is up, and not after", () => {
  const nearTheEnd = fc.integer({ min: CAPABILITY_LIFETIME_MS - 2, max: CAPABILITY_LIFETIME_MS + 2 });
  check(claims, fc.oneof(fc.nat(), nearTheEnd), (claim, elapsedMs) => {
    let now = 1000;
    const capabilities = new Capabilities(() => now);
    const capability = capabilities.issue(claim);
    now += elapsedMs;
    expect(capabilities.redeem(capability, claim)).toBe(elapsedMs < CAPABILITY_LIFETIME_MS ? "valid" : "expired");
  });
});
