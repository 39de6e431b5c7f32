import type { Page } from "@playwright/test";

import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, row, signInAs } from "../support/fixtures.ts";
import type { Onbeat } from "../support/onbeat.ts";
import { shell, test } from "../support/script-hosts.ts";

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

async function putSecret(onbeat: Onbeat, group: number, name: string): Promise<void> {
  await onbeat.rest("PUT", `groups/${group}/secrets/${name}`, { value: "tangerine-4711" });
}

test("a secret of several lines is added, chosen for a job and replaced, and never comes back", { tag: "@main" }, async ({ admin, onbeat, hosts }) => {
  await hosts.connect("one");
  const job = await onbeat.createJob("backup", shell('echo "key: $DB_KEY"; echo "bytes: ${#DB_KEY}"'));
  const replies: Promise<string>[] = [];
  admin.on("response", (reply) => {
    if (["document", "fetch"].includes(reply.request().resourceType()) && !reply.url().endsWith(".wasm")) {
      replies.push(reply.text().catch(() => ""));
    }
  });
  await open(admin, "/groups");
  await admin.getByRole("region", { name: "demo" }).getByRole("link", { name: "Secrets" }).click();
  await expect(admin.getByRole("heading", { name: "No secrets yet" })).toBeVisible();
  await button(admin, "New secret").click();
  await field(admin, "Name").fill("DB_KEY");
  await field(admin, "Value").fill("tangerine\nmarmalade");
  await expectAccessible(admin);
  await button(admin, "Save").click();
  await expect(row(admin, "DB_KEY")).toContainText(/admin\s*None/);
  await expect(button(admin, "New secret")).toBeFocused();
  expect(await admin.content()).not.toContain("tangerine");

  await open(admin, `/jobs/${job.id}/edit`);
  await admin.getByRole("checkbox", { name: "DB_KEY" }).check();
  await expectAccessible(admin);
  await button(admin, "Save").click();
  await expect(admin).toHaveURL("/jobs");
  await open(admin, `/runs/${(await onbeat.trigger(job)).id}`);
  await expect(admin.getByRole("log")).toContainText(/key: \*\*\*[^]*bytes: 19/);

  await open(admin, `/groups/${hosts.group}/secrets`);
  await expect(row(admin, "DB_KEY").getByRole("link")).toHaveText("backup");
  await expectAccessible(admin);
  await button(admin, "Replace…").click();
  await expect(field(admin, "Value")).toBeEmpty();
  await admin.keyboard.type("tangerine 2");
  await button(admin, "Save").press("Enter");
  await expect(admin.getByRole("dialog")).toBeHidden();
  await open(admin, `/runs/${(await onbeat.trigger(job)).id}`);
  await expect(admin.getByRole("log")).toContainText("bytes: 11");

  await open(admin, "/audit");
  await expect(row(admin, "demo/DB_KEY")).toHaveCount(2);
  expect((await Promise.all(replies)).filter((reply) => /tangerine|marmalade/.test(reply))).toEqual([]);
});

test("a bad name, a short value and a name that exists are pointed out, and nothing typed is lost", async ({ admin, onbeat, hosts }) => {
  await putSecret(onbeat, hosts.group, "API_KEY");
  await open(admin, `/groups/${hosts.group}/secrets`);
  await button(admin, "New secret").click();
  await field(admin, "Value").fill("abc");
  await expect(field(admin, "Value")).toHaveAccessibleDescription(/at least 4/);
  await field(admin, "Value").fill("long enough");
  for (const [name, error] of [
    ["api key", /letters, digits and underscores/],
    [" api_key ", "This name is already taken."],
  ] as const) {
    await field(admin, "Name").fill(name);
    await button(admin, "Save").click();
    await expect(field(admin, "Name")).toBeFocused();
    await expect(field(admin, "Name")).toHaveAccessibleDescription(error);
  }
  await field(admin, "Name").fill(" OTHER ");
  await field(admin, "Name").press("Enter");
  await expect(admin.locator("tbody .name")).toHaveText(["API_KEY", "OTHER"]);
});

test("a secret that a job names is not deleted, and its row says why", async ({ admin, onbeat, hosts, expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  await putSecret(onbeat, hosts.group, "API_KEY");
  const job = await onbeat.createJob("sync", { secrets: ["API_KEY"] });
  await open(admin, `/groups/${hosts.group}/secrets`);
  const remove = async () => {
    await row(admin, "API_KEY").getByRole("button", { name: "Delete" }).click();
    await admin.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  };
  await remove();
  await expect(row(admin, "API_KEY").getByRole("alert")).toContainText(/These jobs still use it: .*sync/);

  await onbeat.rest("PUT", `jobs/${job.id}`, { ...job, secrets: [] });
  await expect(admin.getByRole("alert")).toBeHidden();
  await remove();
  await expect(admin.getByRole("heading", { name: "No secrets yet" })).toBeVisible();
});

test("an editor without the right to scripts changes no secret and no task that has one, and keeps both", async ({ page, onbeat, hosts }) => {
  await putSecret(onbeat, hosts.group, "API_KEY");
  const task = { http: { url: `${onbeat.url}/healthz`, headers: { Authorization: "Bearer ${secret.API_KEY}" } } };
  const job = await onbeat.createJob("sync", { task, secrets: ["API_KEY"] });
  const before = await onbeat.rest<{ task: object }>("GET", `jobs/${job.id}`);
  await onbeat.createUser("dana", [{ group: "demo", role: "editor" }]);
  await signInAs(page, onbeat, "dana");

  await open(page, `/groups/${hosts.group}/secrets`);
  await expect(row(page, "API_KEY")).toContainText("sync");
  await expect(page.getByText("Changing secrets takes the right to edit scripts")).toBeVisible();
  await expect(page.getByRole("main").getByRole("button")).toHaveCount(0);

  await open(page, `/jobs/${job.id}`);
  await expect(page.getByRole("definition").filter({ hasText: /^API_KEY$/ })).toBeVisible();
  await expect(page.getByRole("link", { name: "Copy" })).toBeHidden();
  await page.getByRole("link", { name: "Edit" }).click();
  await expect(page.getByText("Read only: the job has secrets").first()).toBeVisible();
  for (const control of [field(page, "URL"), field(page, "Call a handler"), page.getByRole("checkbox", { name: "API_KEY" })]) {
    await expect(control).toBeDisabled();
  }
  await expectAccessible(page);
  await field(page, "Name").fill("renamed");
  await button(page, "Save").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("renamed");
  expect(await onbeat.rest("GET", `jobs/${job.id}`)).toMatchObject({ secrets: ["API_KEY"], task: before.task });

  await open(page, "/jobs/new");
  await expect(page.getByRole("group", { name: "Secrets" })).toBeHidden();
});

test("a secret does not follow its job to another group, and the form says so", async ({ admin, onbeat, hosts, expectedErrors }) => {
  expectedErrors.push(/status of 422/);
  await putSecret(onbeat, hosts.group, "API_KEY");
  await putSecret(onbeat, (await onbeat.createGroup("other")).id, "THEIR_KEY");
  const job = await onbeat.createJob("sync", { secrets: ["API_KEY"] });
  await open(admin, `/jobs/${job.id}/edit`);
  await field(admin, "Group").selectOption("other");
  const secrets = admin.getByRole("group", { name: "Secrets" });
  await expect(secrets.locator("label")).toHaveText([/API_KEY\s*Not in this group/, "THEIR_KEY"]);
  await button(admin, "Save").click();
  await expect(secrets).toBeFocused();
  await expect(secrets).toHaveAccessibleDescription(/API_KEY/);

  await secrets.getByLabel("API_KEY").click();
  await secrets.getByLabel("THEIR_KEY").check();
  await button(admin, "Save").click();
  await expect(admin).toHaveURL("/jobs");
  expect(await onbeat.rest("GET", `jobs/${job.id}`)).toMatchObject({ group: "other", secrets: ["THEIR_KEY"] });
});
