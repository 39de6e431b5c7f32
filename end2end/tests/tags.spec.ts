import type { Page } from "@playwright/test";

import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, row, signInAs, test } from "../support/fixtures.ts";
import type { Job, Onbeat } from "../support/onbeat.ts";

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const names = (page: Page) => page.locator("tbody .name");

async function stoppedJobs(onbeat: Onbeat): Promise<string[]> {
  const { items } = await onbeat.rest<{ items: Job[] }>("GET", "jobs?status=stopped&sort=name");
  return items.map(({ name }) => name);
}

test.beforeEach(async ({ onbeat }) => {
  await onbeat.createGroup("demo");
  await onbeat.createGroup("other");
  await onbeat.createJob("load", { tags: ["nightly", "a&b=<i>"] });
  await onbeat.createJob("settle", { tags: ["nightly"] });
  await onbeat.createJob("plain");
  await onbeat.createJob("export", { group: "other", tags: ["nightly"] });
});

test("a chip filters the list by its tag, and the filter is in the URL", async ({ admin }) => {
  await open(admin, "/jobs?group=demo");
  const chip = row(admin, "load").getByRole("button", { name: "nightly" });
  await chip.press("Enter");
  await expect(admin).toHaveURL("/jobs?group=demo&tag=nightly");
  await expect(names(admin)).toHaveText(["load", "settle"]);
  await expect(chip).toHaveAttribute("aria-pressed", "true");
  await expect(chip).toBeFocused();
  await expectAccessible(admin);
  await chip.press("Enter");
  await expect(names(admin)).toHaveText(["load", "settle", "plain"]);

  await field(admin, "Tag").selectOption("a&b=<i>");
  await expect(names(admin)).toHaveText(["load"]);
  await open(admin, admin.url());
  await expect(admin.getByRole("group", { name: "Jobs of demo tagged a&b=<i>" })).toBeVisible();

  await open(admin, "/jobs?tag=+NIGHTLY");
  await expect(names(admin)).toHaveText(["load", "settle", "export"]);
  await expect(field(admin, "Tag")).toHaveValue("nightly");
  await open(admin, "/jobs?tag=unknown");
  await expect(admin.getByText("No job matches")).toBeVisible();
  await expect(field(admin, "Tag")).toHaveValue("unknown");
});

test("all jobs with a tag are stopped and started, after the question has counted them", { tag: "@main" }, async ({ admin, onbeat }) => {
  await open(admin, "/jobs?tag=nightly&search=load");
  await button(admin, "Stop all…").click();
  await admin.getByRole("dialog", { name: "Stop all jobs with this tag (3)?" }).getByRole("button", { name: "Stop" }).click();
  await expect.poll(() => stoppedJobs(onbeat)).toEqual(["export", "load", "settle"]);

  await field(admin, "Group").selectOption("demo");
  await button(admin, "Start all…").click();
  await admin.getByRole("dialog", { name: "Start all jobs with this tag (2)?" }).getByRole("button", { name: "Start" }).click();
  await expect.poll(() => stoppedJobs(onbeat)).toEqual(["export"]);
});

test("jobs that the user may only see are left as they were, and are named", async ({ page, onbeat }) => {
  await onbeat.createUser("dana", [
    { group: "demo", role: "operator" },
    { group: "other", role: "viewer" },
  ]);
  await signInAs(page, onbeat, "dana");
  await open(page, "/jobs?tag=nightly");
  await button(page, "Stop all…").click();
  await page.getByRole("dialog").getByRole("button", { name: "Stop" }).click();
  await expect(page.getByRole("alert").getByRole("listitem")).toHaveText([/^other\/export: You do not have the right/]);
  expect(await stoppedJobs(onbeat)).toEqual(["load", "settle"]);

  await field(page, "Group").selectOption("other");
  await expect(names(page)).toHaveText(["export"]);
  await expect(button(page, "Stop all…")).toBeHidden();
});

test("a hold on a tag counts its jobs first, marks those that it covers, and is released", async ({ admin, onbeat }) => {
  await open(admin, "/jobs?tag=nightly");
  await admin.getByRole("link", { name: "Hold all…" }).click();
  const tag = field(admin, "Only jobs with the tag");
  await expect(tag).toHaveAccessibleDescription(/^Jobs that have it now: 3\./);
  await field(admin, "Covers").selectOption("demo");
  await expect(tag).toHaveAccessibleDescription(/^Jobs that have it now: 2\./);
  await field(admin, "Reason").fill("Ledger upgrade");
  await expectAccessible(admin);
  await button(admin, "Hold").click();
  await expect(row(admin, "Jobs of demo tagged nightly")).toContainText("In force");
  const banner = admin.getByRole("complementary", { name: "Holds in force" });
  await expect(banner).toContainText("Jobs of demo tagged nightly are on hold");

  await onbeat.createJob("late", { tags: ["nightly"] });
  await open(admin, "/jobs");
  await expect(row(admin, "On hold").locator(".name")).toHaveText(["load", "settle", "late"]);
  await banner.getByRole("link", { name: "Release…" }).click();
  await expect(admin.getByRole("heading", { name: "Jobs of demo tagged nightly" })).toBeVisible();
  await button(admin, "Release the hold").click();
  await expect(banner).toBeHidden();
});

test("on a job's page the banner begins with the hold that covers the job", async ({ admin, onbeat }) => {
  for (const reason of ["One", "Two", "Three"]) {
    await onbeat.rest("POST", "holds", { group: "other", reason });
  }
  await onbeat.rest("POST", "holds", { tag: "nightly", reason: "Ledger upgrade" });
  const lines = admin.getByRole("complementary", { name: "Holds in force" }).locator("strong");
  const badge = admin.getByText("On hold", { exact: true });
  await open(admin, "/jobs");
  await admin.getByRole("link", { name: "settle" }).click();
  await expect(lines.first()).toHaveText("Jobs tagged nightly are on hold");
  await expect(badge).toBeVisible();

  await admin.goBack();
  await expect(lines.first()).toHaveText("other is on hold");
  await admin.getByRole("link", { name: "plain" }).click();
  await expect(admin.getByRole("heading", { level: 1 })).toHaveText("plain");
  await expect(badge).toBeHidden();
});
