import { expect, field, open, row, test } from "../support/fixtures.ts";

test.beforeEach(async ({ onbeat }) => {
  await onbeat.createDemoGroup();
});

test("a log follows its run until the run is cancelled", async ({ admin, onbeat }) => {
  const job = await onbeat.createJob("long", { task: { handler: "report" }, params: '{"rows": 1000}' });
  await open(admin, `/runs/${(await onbeat.trigger(job)).id}`);
  const log = admin.getByRole("log");
  await expect(log).toContainText("Wrote row 1 of 1000");
  const rows = (await log.innerText()).split("Wrote row").length;
  await expect(log).toContainText(`Wrote row ${rows + 1} of 1000`);

  await admin.getByRole("button", { name: "Cancel run" }).click();
  await admin.getByRole("button", { name: "Stop the run" }).click();
  await expect(admin.getByRole("definition").filter({ hasText: "Cancelled by admin." })).toBeVisible();
  await expect(log).not.toContainText("Waiting for more");
  expect((await log.innerText()).match(/Wrote row 1 of/g)).toHaveLength(1);
});

test("a failure shows in the job list, one click from its log", async ({ admin, onbeat }) => {
  await onbeat.trigger(await onbeat.createJob("broken", { task: { handler: "report" }, params: '{"rows": "many"}' }));
  await open(admin, "/jobs");
  await expect(admin.getByText("1 failing on this page")).toBeVisible();
  await row(admin, "broken").getByRole("link", { name: "Failed" }).click();
  await expect(admin.getByRole("log")).toContainText("many");
});

test("runs are filtered and paged through the URL", async ({ admin, onbeat }) => {
  const [busy, rare] = [await onbeat.createJob("busy"), await onbeat.createJob("rare")];
  await onbeat.trigger(rare);
  for (let count = 0; count < 51; count++) {
    await onbeat.trigger(busy);
  }
  await open(admin, "/runs");
  await expect(row(admin, "busy")).toHaveCount(50);
  await admin.getByRole("link", { name: "Next page" }).click();
  await expect(row(admin, "busy")).toHaveCount(1);
  await expect(row(admin, "rare")).toHaveCount(1);

  await field(admin, "Job").selectOption("demo/rare");
  await expect(admin).toHaveURL(`/runs?job=${rare.id}`);
  await expect(row(admin, "busy")).toHaveCount(0);
  await field(admin, "State").selectOption("Failed");
  await expect(admin).toHaveURL(`/runs?job=${rare.id}&state=failed`);
  await admin.getByRole("link", { name: "Clear the filters" }).click();
  await expect(row(admin, "busy")).toHaveCount(50);
  await expect(field(admin, "State")).toHaveValue("");
});

test("a full list takes in new runs without taking the focus", async ({ admin, onbeat }) => {
  const filler = await onbeat.createJob("filler");
  for (let count = 0; count < 50; count++) {
    await onbeat.trigger(filler);
  }
  await onbeat.trigger(await onbeat.createJob("watched"));
  await open(admin, "/runs");
  const link = admin.getByRole("link", { name: "watched" });
  await link.focus();
  await onbeat.trigger(await onbeat.createJob("newer"));
  await expect(row(admin, "newer")).toContainText("Succeeded");
  await expect(link).toBeFocused();
});
