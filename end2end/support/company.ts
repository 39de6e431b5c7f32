import type { Page } from "@playwright/test";

import { expect, field } from "./fixtures.ts";
import type { Onbeat } from "./onbeat.ts";

export interface User {
  id: number;
  name: string;
  admin: boolean;
  grants: object[];
}

interface Entry {
  subject: string;
  after: { cause?: string; detail?: string } | null;
}

export async function users(onbeat: Onbeat): Promise<User[]> {
  return (await onbeat.rest<{ items: User[] }>("GET", "users")).items;
}

export async function userNamed(onbeat: Onbeat, name: string): Promise<User> {
  const user = (await users(onbeat)).find((user) => user.name === name);
  if (user === undefined) {
    throw new Error(`There is no user ${name}.`);
  }
  return user;
}

/** Gives the audit's entries of one action, newest first. */
export async function audited(onbeat: Onbeat, action: string): Promise<Entry[]> {
  return (await onbeat.rest<{ items: Entry[] }>("GET", `audit?action=${action}`)).items;
}

/** Makes a personal token, and gives a function that says which status a call with it gets. */
export async function newToken(onbeat: Onbeat, name: string): Promise<() => Promise<number>> {
  const { id } = await userNamed(onbeat, name);
  const { token } = await onbeat.rest<{ token: string }>("POST", `users/${id}/tokens`, { name: "pipeline" });
  return async () => (await fetch(`${onbeat.url}/api/v1/me`, { headers: { authorization: `Bearer ${token}` } })).status;
}

export async function submitPassword(page: Page, name: string, password: string): Promise<void> {
  await field(page, "User name").fill(name);
  await field(page, "Password").fill(password);
  await page.getByRole("button", { name: "Sign in" }).click();
}

/** The page shows the message, and the newest failed sign-in in the audit has the cause. */
export async function expectRefusal(page: Page, onbeat: Onbeat, message: string, cause: string): Promise<void> {
  await expect(page.getByRole("alert")).toContainText(message);
  await expect.poll(async () => (await audited(onbeat, "failed_sign_in"))[0]?.after?.cause).toBe(cause);
  expect((await page.request.post(`${onbeat.url}/console/me`)).status()).toBe(401);
}
