import { expect, field, hydrated, open, row, test } from "../support/fixtures.ts";

test.beforeEach(async ({ onbeat }) => {
  await onbeat.createGroup("demo");
});

test("a bad cron and a taken name show beside their fields, and lose nothing", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  await onbeat.createJob("taken");
  await open(admin, "/jobs/new");
  const [name, cron] = [field(admin, "Name"), field(admin, "Cron expression")];
  const create = admin.getByRole("button", { name: "Create job" });

  await name.fill("Taken");
  await field(admin, "Handler").fill("hello");
  await field(admin, "Parameters").fill("two\nlines");
  await cron.fill("0 61 2 * * ?");
  await expect(cron).toHaveAccessibleDescription(/minute field, “61” is not between 0 and 59\. Try “/);
  await create.click();
  await expect(cron).toBeFocused();
  await expect(cron).toHaveValue("0 61 2 * * ?");

  await cron.fill("0 30 2 * * ?");
  await create.click();
  await expect(name).toHaveAccessibleDescription("This name is already taken.");
  await expect(field(admin, "Parameters")).toHaveValue("two\nlines");

  await name.fill("free");
  await name.press("Enter");
  await expect(row(admin, "free")).toContainText("0 30 2 * * ? · Asia/Shanghai");
});

test("a flaw among the folded settings unfolds them", async ({ admin, onbeat }) => {
  await open(admin, `/jobs/${(await onbeat.createJob("slow")).id}/edit`);
  await admin.getByText("More settings").click();
  await field(admin, "Timeout").fill("soon");
  await admin.getByText("More settings").click();
  await admin.getByRole("button", { name: "Save" }).click();
  await expect(field(admin, "Timeout")).toBeFocused();
  await expect(field(admin, "Timeout")).toHaveAccessibleDescription(/not a duration/);
});

test("the next times are worked out in the browser, in the job's zone", async ({ admin }) => {
  await open(admin, "/jobs/new");
  await admin.context().setOffline(true);
  await field(admin, "Time zone").fill("europe/berlin");
  await field(admin, "Cron expression").fill("0 30 9 L * ? 2096");
  await expect(admin.getByRole("list", { name: "Next times" }).getByRole("listitem")).toContainText(
    ["01-31", "02-29", "03-31", "04-30", "05-31"].map((day) => `2096-${day} 09:30:00`),
  );
});

test("each kind of schedule keeps what was typed for it", async ({ admin }) => {
  await open(admin, "/jobs/new");
  await field(admin, "Name").fill("often");
  await field(admin, "Handler").fill("hello");
  await field(admin, "Cron expression").fill("@daily");
  await field(admin, "Fixed rate").check();
  await field(admin, "Interval").fill("90 m");
  await field(admin, "Manual").check();
  await field(admin, "Cron").check();
  await expect(field(admin, "Cron expression")).toHaveValue("@daily");
  await field(admin, "Fixed rate").check();
  await admin.getByRole("button", { name: "Create job" }).click();
  await expect(row(admin, "often")).toContainText("Every 1 hour 30 minutes");
});

test("an edit keeps the settings that the form does not show", async ({ admin, onbeat }) => {
  const job = await onbeat.createJob("careful", {
    enabled: false,
    schedule: { every: "1h", zone: "Europe/Berlin", start: "2090-01-01", end: "2090-12-31" },
    retry_delay: 77,
    queue_limit: 5,
  });
  await open(admin, `/jobs/${job.id}/edit`);
  await expect(admin.getByRole("listitem").first()).toContainText("2090-01-01 00:00:00");
  await field(admin, "Name").fill("renamed");
  await admin.getByRole("button", { name: "Save" }).click();
  await expect(row(admin, "renamed")).toBeVisible();
  const saved = await onbeat.rest("GET", `jobs/${job.id}`);
  expect(saved).toEqual({ ...job, name: "renamed", updated_at: expect.any(String) });
});

test("deleting asks first", async ({ admin, onbeat }) => {
  await onbeat.createJob("doomed");
  await open(admin, "/jobs");
  const remove = row(admin, "doomed").getByRole("button", { name: "Delete" });
  const question = admin.getByRole("dialog", { name: "Delete the job “doomed”?" });

  await remove.press("Enter");
  await expect(question.getByRole("button", { name: "Cancel" })).toBeFocused();
  await admin.keyboard.press("Escape");
  await expect(remove).toBeFocused();

  await remove.click();
  await question.getByRole("button", { name: "Delete" }).click();
  await expect(admin.getByRole("heading", { name: "No jobs yet" })).toBeVisible();
});

test("a search lives in the URL, whatever its characters", async ({ admin, onbeat }) => {
  await onbeat.createJob("报表 a&b+100%41");
  await onbeat.createJob("other");
  await open(admin, "/jobs");
  await admin.getByRole("searchbox").pressSequentially("表 a&b+100%41");
  await expect(row(admin, "other")).toBeHidden();
  await expect(admin).toHaveURL(/100%2541$/);

  await admin.reload();
  await hydrated(admin);
  await expect(admin.getByRole("searchbox")).toHaveValue("表 a&b+100%41");
  await expect(row(admin, "报表")).toBeVisible();
  await expect(row(admin, "other")).toBeHidden();
});
