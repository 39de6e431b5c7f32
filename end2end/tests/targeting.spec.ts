import type { Page } from "@playwright/test";

import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, row, signInAs } from "../support/fixtures.ts";
import { shell, test } from "../support/script-hosts.ts";
import { talkativeExecutor } from "../support/talkative.ts";

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const fact = (page: Page, name: string) => page.locator(".facts > div").filter({ has: page.getByText(name, { exact: true }) }).locator("dd");
const sayHost = shell('echo "on $HOST"');

test("labels, a canary, a priority and tags are typed, checked, shown and audited", { tag: "@main" }, async ({ admin, onbeat, hosts }) => {
  await hosts.connect("east", "--label", "zone=sh");
  const job = await onbeat.createJob("report", sayHost);
  await open(admin, `/jobs/${job.id}/edit`);
  await admin.getByText("Where it runs").click();
  await admin.getByText("Notes and history").click();
  const labels = field(admin, "Labels");
  await labels.fill("zone");
  await expect(labels).toHaveAccessibleDescription(/^Give each label a name and a value/);
  await labels.fill("zone=bj");
  await expect(labels).toHaveAccessibleDescription(/Live executors that match: 0/);
  await labels.fill(" Zone = SH，");
  await expect(labels).toHaveAccessibleDescription(/Live executors that match: 1/);
  await field(admin, "Canary's labels").fill("track=next");
  await button(admin, "Save").click();
  await expect(field(admin, "Canary's share")).toBeFocused();
  await field(admin, "Canary's share").fill("１０％");
  await field(admin, "Routing").selectOption("broadcast");
  await expect(field(admin, "Routing")).toHaveAccessibleDescription("A job with a canary cannot be broadcast.");
  await field(admin, "Routing").selectOption("round_robin");
  await field(admin, "Priority").selectOption("High");
  await field(admin, "Tags").fill("Nightly、billing nightly");
  await expectAccessible(admin);
  await button(admin, "Save").click();
  await expect(admin).toHaveURL("/jobs");

  await open(admin, `/jobs/${job.id}`);
  await expect(fact(admin, "Labels")).toHaveText("zone=sh");
  await expect(fact(admin, "Canary")).toHaveText("10% to track=next");
  await expect(fact(admin, "Priority")).toHaveText("High");
  await expect(fact(admin, "Tags").getByRole("link")).toHaveText(["billing", "nightly"]);
  await open(admin, "/audit");
  const changes = admin.locator(".differences").first();
  for (const line of [/Canary's labels · track\s*next/, /Canary's share\s*10%/, /Labels · zone\s*sh/, /Priority\s*Normal\s*High/]) {
    await expect(changes).toContainText(line);
  }
});

test("a save keeps what it did not touch, and takes in what someone else has set meanwhile", async ({ admin, onbeat, hosts, expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  for (const name of ["OLD", "NEW"]) {
    await onbeat.rest("PUT", `groups/${hosts.group}/secrets/${name}`, { value: "tangerine-4711" });
  }
  const first = { labels: { zone: "sh" }, canary: { labels: { track: "next" }, share: 5 }, tags: ["a"], priority: "low", secrets: ["OLD"] };
  const job = await onbeat.createJob("shared", first);
  await open(admin, `/jobs/${job.id}/edit`);
  await field(admin, "Parameters").fill("first");
  await button(admin, "Save").click();
  await expect(admin).toHaveURL("/jobs");
  expect(await onbeat.rest("GET", `jobs/${job.id}`)).toMatchObject({ ...first, params: "first" });

  await open(admin, `/jobs/${job.id}/edit`);
  await admin.getByText("Where it runs").click();
  await field(admin, "Canary's share").fill("20");
  await field(admin, "Parameters").fill("second");
  const theirs = { labels: { zone: "bj" }, canary: { labels: { track: "beta" }, share: 5 }, tags: ["b"], priority: "high", secrets: ["NEW"] };
  await onbeat.rest("PUT", `jobs/${job.id}`, { ...job, ...theirs, params: "first" });
  await button(admin, "Save").click();
  await expect(admin.getByRole("alert").getByRole("listitem")).toHaveText([/^Canary/]);
  await expect(admin.getByRole("checkbox", { name: "NEW" })).toBeChecked();
  await button(admin, "Take theirs").click();
  await button(admin, "Save").click();
  await expect(admin).toHaveURL("/jobs");
  expect(await onbeat.rest("GET", `jobs/${job.id}`)).toMatchObject({ ...theirs, params: "second" });
});

test("a run is sent to one reserved executor, and its page names it", async ({ admin, onbeat, hosts }) => {
  await hosts.connect("usual");
  await hosts.connect("laptop", "--reserved", "--label", "owner=dana");
  await onbeat.createJob("report", sayHost);
  await open(admin, "/groups");
  await expect(row(admin, "laptop").getByRole("list", { name: "Labels" }).getByRole("listitem")).toHaveText(["Reserved", "owner=dana"]);
  await expect(button(admin, "Labels…")).toHaveCount(0);
  await expectAccessible(admin);

  await open(admin, "/jobs");
  await row(admin, "report").getByLabel("More actions").click();
  await admin.getByRole("button", { name: "Run with other parameters or executor" }).click();
  const executor = field(admin, "Executor");
  await expect(executor.getByRole("option")).toHaveText(["As the job's routing chooses", /laptop.* · owner=dana · Reserved/, /usual/]);
  await executor.selectOption({ index: 1 });
  await expectAccessible(admin);
  await button(admin, "Run").click();
  await expect(admin.getByRole("log")).toContainText("on laptop");
  await expect(fact(admin, "Triggered for")).toContainText("laptop");
  await expect(row(admin, "Attempt 1")).not.toContainText("next in turn");
});

test("the list of jobs and the run both tell of a label that no executor has", async ({ admin, onbeat, hosts }) => {
  await hosts.connect("east", "--label", "zone=sh");
  await onbeat.createJob("served", { ...sayHost, labels: { zone: "sh" } });
  const job = await onbeat.createJob("stranded", { ...sayHost, labels: { zone: "sh", gpu: "yes" } });
  await open(admin, "/jobs");
  await expect(row(admin, "stranded").getByRole("link", { name: "No live executor fits" })).toBeVisible();
  await expect(row(admin, "served").getByRole("link", { name: "No live executor" })).toBeHidden();
  await open(admin, `/runs/${(await onbeat.trigger(job)).id}`);
  await expect(fact(admin, "Result")).toContainText("has the label gpu=yes", { timeout: 90_000 });
});

test("only an administrator labels a listening executor, and can have its logs copied", async ({ admin, onbeat }) => {
  const listening = await talkativeExecutor([]);
  try {
    const group = await onbeat.rest<{ id: number }>("POST", "groups", { name: "demo", addresses: [listening.address] });
    await open(admin, "/groups");
    await button(admin, "Labels…").click();
    const dialog = admin.getByRole("dialog");
    await dialog.getByLabel("Labels").fill("zone=sh, zone=bj");
    await button(admin, "Save").click();
    await expect(dialog.getByLabel("Labels")).toHaveAttribute("aria-invalid", "true");
    await dialog.getByLabel("Labels").fill("Zone=SH gpu=yes");
    await dialog.getByLabel("Reserved").check();
    await expectAccessible(admin);
    await button(admin, "Save").click();
    const shown = row(admin, listening.address).getByRole("listitem");
    await expect(shown).toHaveText(["Reserved", "gpu=yes", "zone=sh"]);

    await open(admin, `/groups/${group.id}/edit`);
    await field(admin, "Copy all logs to the server").check();
    await button(admin, "Save").click();
    await expect(admin.getByRole("region", { name: "demo" }).getByText("All logs copied")).toBeVisible();
    await expect(shown).toHaveText(["Reserved", "gpu=yes", "zone=sh"]);

    await button(admin, "Labels…").click();
    await expect(dialog.getByLabel("Labels")).toHaveValue("gpu=yes, zone=sh");
    await dialog.getByLabel("Labels").clear();
    await button(admin, "Save").click();
    await expect(shown).toHaveText(["Reserved"]);

    await onbeat.createUser("dana", [{ group: "demo", role: "editor", scripts: true }]);
    await signInAs(admin, onbeat, "dana");
    await open(admin, "/groups");
    await expect(shown).toHaveText(["Reserved"]);
    await expect(button(admin, "Labels…")).toBeHidden();
  } finally {
    listening.stop();
  }
});
