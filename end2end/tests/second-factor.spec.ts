import { createHmac } from "node:crypto";

import { expectAccessible } from "../support/axe.ts";
import { submitPassword } from "../support/company.ts";
import { expect, field, open, test } from "../support/fixtures.ts";

/** Makes the code of RFC 6238 for a time step, as an authenticator app does. */
function codeOf(seed: string, step: number): string {
  const bits = (seed.match(/\w/g) ?? []).map((digit) => "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".indexOf(digit).toString(2).padStart(5, "0"));
  const key = Buffer.from((bits.join("").match(/.{8}/g) ?? []).map((byte) => parseInt(byte, 2)));
  const counter = Buffer.alloc(8);
  counter.writeBigUInt64BE(BigInt(step));
  const digest = createHmac("sha1", key).update(counter).digest();
  return String((digest.readUInt32BE(digest.readUInt8(19) & 0xf) & 0x7fffffff) % 1e6).padStart(6, "0");
}

test("an administrator sets up a second factor, signs in with it, and removes it", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/status of (401|422)/);
  await open(admin, "/account");
  await admin.getByRole("link", { name: "Set up second factor" }).click();
  await expect(admin.getByRole("img", { name: /QR code/ }).locator("svg")).toBeVisible();
  await expectAccessible(admin);
  const seed = await admin.locator("#seed").innerText();
  await field(admin, "Code").fill("12345");
  await field(admin, "Current password").fill(onbeat.password);
  await admin.getByRole("button", { name: "Turn on" }).click();
  await expect(field(admin, "Code")).toHaveAccessibleDescription(/The code is wrong/);
  const step = Math.floor(Date.now() / 30_000);
  await field(admin, "Code").fill(codeOf(seed, step));
  await admin.getByRole("button", { name: "Turn on" }).click();
  await expect(admin.getByText("Your second factor is on")).toBeVisible();

  await admin.goto("about:blank");
  await admin.context().clearCookies();
  await open(admin, "/account");
  await submitPassword(admin, "admin", onbeat.password);
  await expect(field(admin, "Code")).toBeFocused();
  await field(admin, "Code").fill(codeOf(seed, step));
  await admin.keyboard.press("Enter");
  await expect(admin.getByRole("alert")).toContainText("has been used already");
  await field(admin, "Code").fill(codeOf(seed, step + 1));
  await admin.keyboard.press("Enter");

  await admin.getByRole("button", { name: "Remove second factor" }).click();
  await field(admin, "Current password").fill(onbeat.password);
  await admin.getByRole("dialog").getByRole("button", { name: "Remove" }).click();
  await expect(admin.getByRole("link", { name: "Set up second factor" })).toBeVisible();
});
