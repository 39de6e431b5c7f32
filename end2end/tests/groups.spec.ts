import { expect, field, open, row, test } from "../support/fixtures.ts";

test("addresses are entered by hand, and a bad one is pointed out", async ({ admin, onbeat }) => {
  // The server's own address is the one place that a test may safely have it call.
  const address = `${onbeat.url}/executor`;
  await open(admin, `/groups/${(await onbeat.createGroup("billing")).id}/edit`);
  const addresses = field(admin, "Executor addresses");
  await addresses.fill(`${address}，ftp://127.0.0.1/`);
  await expect(addresses).toHaveAccessibleDescription(/^Entry 2: This is not an executor's address/);
  await addresses.fill(address);
  await admin.getByRole("button", { name: "Save" }).click();
  await expect(row(admin, address)).toBeVisible();
  await expect(admin.getByText("entered by hand")).toBeVisible();
});

test("a new token is shown once, and admits an executor", async ({ admin, onbeat }) => {
  const { token: old } = await onbeat.createGroup("billing");
  await open(admin, "/groups");
  await admin.getByRole("button", { name: "New token" }).click();
  await admin.getByRole("button", { name: "Replace token" }).click();
  await expect(field(admin, "Token")).not.toHaveValue(old);
  onbeat.connectExecutor("billing", await field(admin, "Token").inputValue());
  await expect(row(admin, "127.0.0.1")).toContainText("Live");
  await admin.getByRole("button", { name: "Done" }).click();
  await expect(field(admin, "Token")).toBeHidden();
});

test("a group is deleted only when no job uses it", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  await onbeat.createGroup("demo");
  await onbeat.createGroup("spare");
  await onbeat.createJob("keeper");
  await open(admin, "/groups");
  const remove = async (name: string) => {
    await admin.getByRole("region", { name }).getByRole("button", { name: "Delete" }).click();
    await admin.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  };

  await remove("demo");
  await expect(admin.getByRole("alert")).toContainText(/These jobs still use it: .*keeper/);
  await remove("spare");
  await expect(admin.getByRole("region", { name: "spare" })).toBeHidden();
  await expect(admin.getByRole("region", { name: "demo" })).toBeVisible();
});
