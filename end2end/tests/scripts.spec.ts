import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, row, test } from "../support/fixtures.ts";

test.beforeEach(async ({ onbeat }) => {
  await onbeat.rest("POST", "groups", { name: "demo", scripts: true });
});

test("a template follows the language until it is written in, and Chinese can be composed", async ({ admin, context }) => {
  await open(admin, "/jobs/new");
  await field(admin, "Run a script").check();
  const script = field(admin, "Script");
  await expect(script).toHaveValue(/^#!\/bin\/bash/);
  await field(admin, "Script language").selectOption("Python");
  await expect(script).toHaveValue(/^import sys/);

  await script.fill("import os # ");
  const keyboard = await context.newCDPSession(admin);
  for (const text of ["n", "ni", "ni hao"]) {
    await keyboard.send("Input.imeSetComposition", { text, selectionStart: text.length, selectionEnd: text.length });
    await expect(admin.locator(".editor .comment")).toHaveText(`# ${text}`);
  }
  await keyboard.send("Input.insertText", { text: "你好" });
  await expect(admin.locator(".editor .keyword")).toHaveText("import");
  await field(admin, "Script language").selectOption("PHP");
  await expect(admin.locator(".editor .keyword")).toHaveCount(0);
  await expect(script).toHaveValue("import os # 你好");
});

test("each save keeps a version with its note, which can be compared and rolled back to", async ({ admin, onbeat }) => {
  const task = { script: { language: "shell", source: "echo one\n" } };
  const job = await onbeat.createJob("script", { task });
  await open(admin, `/jobs/${job.id}/edit`);
  await field(admin, "Script").fill("echo two\n");
  await field(admin, "Note on this version").fill("Count on");
  await admin.getByRole("button", { name: "Save" }).click();

  await row(admin, "script").getByRole("link", { name: "Edit" }).click();
  await admin.getByText("Saved versions").click();
  const versions = admin.getByRole("listitem").filter({ hasText: "Version" });
  await expect(versions).toContainText(["Version 2 Count on", "Version 1"]);
  await versions.last().getByRole("button", { name: "Compare" }).click();
  await expect(versions.last()).toContainText("- echo one+ echo two");
  await expectAccessible(admin);
  await admin.getByRole("button", { name: "Roll back" }).click();
  await expect(field(admin, "Script")).toHaveValue("echo one\n");
  await admin.getByRole("button", { name: "Save" }).click();
  await expect(admin).toHaveURL("/jobs");
  expect(await onbeat.rest("GET", `jobs/${job.id}`)).toMatchObject({ task, script_version: 3 });
});

test("an editor without the right to scripts changes the rest, and a viewer is offered nothing", async ({ page, onbeat }) => {
  const job = await onbeat.createJob("script", { task: { script: { language: "shell", source: "echo one\n" } } });
  const become = async (role: string) => {
    const form = { name: role, password: onbeat.password };
    await onbeat.rest("POST", "users", { ...form, grants: [{ group: "demo", role }] });
    await expect(await page.request.post("/console/sign_in", { form })).toBeOK();
  };
  await become("editor");
  await open(page, `/jobs/${job.id}/edit`);
  await field(page, "Name").fill("renamed");
  await expect(field(page, "Script")).not.toBeEditable();
  await page.getByRole("button", { name: "Save" }).click();
  await expect(row(page, "renamed").getByRole("button", { name: "Run now" })).toBeVisible();

  await become("viewer");
  await open(page, "/jobs");
  await expect(row(page, "renamed").getByRole("link")).toHaveText(["renamed", "No live executor"]);
  await expect(row(page, "renamed").getByRole("button")).toHaveCount(0);
  await open(page, `/jobs/${job.id}/edit`);
  await expect(page.getByRole("alert")).toHaveText("You do not have the right to do this.");
});
