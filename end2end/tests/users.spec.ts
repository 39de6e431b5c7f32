import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, row, signInAs, test } from "../support/fixtures.ts";

test("a user is added with a role for each group, disabled and deleted", async ({ admin, onbeat, request }) => {
  await onbeat.createGroup("billing");
  await onbeat.createGroup("mail");
  const signIn = async () =>
    (await request.post("/console/sign_in", { form: { name: "dana", password: "long enough" } })).status();

  await open(admin, "/users/new");
  await field(admin, "User name").fill("dana");
  await field(admin, "Password").fill("short");
  await expect(field(admin, "Password")).toHaveAccessibleDescription("This must have at least 8 characters.");
  await field(admin, "Password").fill("long enough");
  const [billing, mail] = [admin.getByRole("group", { name: "billing" }), admin.getByRole("group", { name: "mail" })];
  await billing.getByRole("combobox").selectOption("Editor");
  await billing.getByRole("checkbox").check();
  await mail.getByRole("combobox").selectOption("Viewer");
  await expect(mail.getByRole("checkbox")).toBeDisabled();
  await expectAccessible(admin);
  await admin.getByRole("button", { name: "Create user" }).click();

  const dana = row(admin, "dana");
  await expect(dana.getByRole("listitem")).toHaveText(["billing Editor, with scripts", "mail Viewer"]);
  expect(await signIn()).toBe(200);
  await dana.getByRole("button", { name: "Disable" }).click();
  await expect(dana).toContainText("Disabled");
  await expect(dana.getByRole("listitem")).toHaveCount(2);
  expect(await signIn()).toBe(401);
  await expectAccessible(admin);

  await dana.getByRole("button", { name: "Delete" }).click();
  await admin.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await expect(dana).toBeHidden();
});

test("the last administrator cannot step down", async ({ admin, expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  await open(admin, "/users");
  await row(admin, "admin").getByRole("link", { name: "Edit" }).click();
  await field(admin, "Administrator").uncheck();
  await admin.getByRole("button", { name: "Save" }).click();
  await expect(admin.getByRole("alert")).toHaveText("At least one enabled local administrator must remain.");
});

test("an administrator revokes a user's token and sets their password", async ({ admin, onbeat, request }) => {
  const { id } = await onbeat.createUser("dana");
  await onbeat.rest("POST", `users/${id}/tokens`, { name: "deploy" });
  await open(admin, `/users/${id}/edit`);
  await row(admin, "deploy").getByRole("button", { name: "Revoke" }).click();
  await admin.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await expect(row(admin, "deploy")).toBeHidden();

  await field(admin, "New password").fill("a new password");
  await admin.getByRole("button", { name: "Save" }).click();
  await expect(admin).toHaveURL("/users");
  await expect(await request.post("/console/sign_in", { form: { name: "dana", password: "a new password" } })).toBeOK();
});

test("a new password keeps this browser signed in, and no other", async ({ admin, onbeat, request, expectedErrors }) => {
  expectedErrors.push(/status of 422/);
  await request.post("/console/sign_in", { form: { name: "admin", password: onbeat.password } });
  await open(admin, "/account/password");
  await field(admin, "Current password").fill("not the one");
  await field(admin, "New password").fill("a new password");
  await field(admin, "New password again").fill("a new passwrod");
  await expect(field(admin, "New password again")).toHaveAttribute("aria-invalid", "true");
  await field(admin, "New password again").fill("a new password");
  await admin.getByRole("button", { name: "Change password" }).click();
  await expect(field(admin, "Current password")).toHaveAccessibleDescription("This is not the password.");
  await expectAccessible(admin);

  await field(admin, "Current password").fill(onbeat.password);
  await admin.getByRole("button", { name: "Change password" }).click();
  await expect(admin.getByText("Your password is changed")).toBeVisible();
  await expect(await admin.request.post("/console/me")).toBeOK();
  expect((await request.post("/console/me")).status()).toBe(401);
});

test("an API token is shown once, keeps to its scope and groups, and is revoked", async ({ page, onbeat, request }) => {
  await onbeat.createGroup("demo");
  await onbeat.createGroup("mail");
  const [job, other] = [await onbeat.createJob("ours"), await onbeat.createJob("theirs", { group: "mail" })];
  await onbeat.createUser("dana", ["demo", "mail"].map((group) => ({ group, role: "editor" })));
  await signInAs(page, onbeat, "dana");

  await open(page, "/account/tokens/new");
  await field(page, "Name").fill("deploy");
  await field(page, "Scope").selectOption("Operator");
  await field(page, "Expires after").fill("7d");
  await field(page, "demo").check();
  await expectAccessible(page);
  await page.getByRole("button", { name: "Create token" }).click();

  const headers = { authorization: `Bearer ${await field(page, "Token").inputValue()}` };
  const status = async (method: string, path: string) =>
    (await request.fetch(`/api/v1/${path}`, { method, headers })).status();
  await expect(row(page, "deploy")).toContainText("in 7 days");
  await expectAccessible(page);
  expect(await status("POST", `jobs/${job.id}/stop`)).toBe(200);
  expect(await status("DELETE", `jobs/${job.id}`)).toBe(403);
  expect(await status("GET", `jobs/${other.id}`)).toBe(404);

  await page.getByRole("link", { name: "Audit" }).click();
  await expect(row(page, "dana (deploy)")).toBeVisible();
  await page.goBack();
  await row(page, "deploy").getByRole("button", { name: "Revoke" }).click();
  await expect(field(page, "Token")).toBeHidden();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await expect(row(page, "deploy")).toBeHidden();
  expect(await status("GET", `jobs/${job.id}`)).toBe(401);
});

test("a user without a role is told why there is nothing to see", async ({ page, onbeat }) => {
  await onbeat.createUser("dana");
  await signInAs(page, onbeat, "dana");
  for (const url of ["/", "/jobs", "/groups"]) {
    await open(page, url);
    await expect(page.getByText("You have no role in any group yet"), url).toBeVisible();
  }
});

test("a token's lifetime may be a year, and a reset of the password ends the tokens", async ({ admin, onbeat }) => {
  await open(admin, "/account/tokens/new");
  await field(admin, "Name").fill("pipeline");
  for (const [typed, reading] of [["30", "30 seconds"], ["1年", "365 days"]] as const) {
    await field(admin, "Expires after").fill(typed);
    await expect(field(admin, "Expires after")).toHaveAccessibleDescription(new RegExp(`^That is ${reading}`));
  }
  await admin.getByRole("button", { name: "Create token" }).click();
  await expect(row(admin, "pipeline")).toContainText("in 365 days");

  const dana = await onbeat.createUser("dana");
  await onbeat.rest("POST", `users/${dana.id}/tokens`, { name: "hers" });
  await open(admin, `/users/${dana.id}/edit`);
  await field(admin, "New password").fill("a new password");
  await expect(field(admin, "Also revoke all of their API tokens")).toBeChecked();
  await admin.getByRole("button", { name: "Save" }).click();
  await expect(admin).toHaveURL("/users");
  expect(await onbeat.rest("GET", `users/${dana.id}/tokens`)).toMatchObject({ items: [] });
});
