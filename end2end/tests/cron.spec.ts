import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, test } from "../support/fixtures.ts";

test("an expression is built by clicking, and described at once", async ({ admin }) => {
  await open(admin, "/cron");
  const cron = field(admin, "Cron expression");
  const key = (name: string) => admin.getByRole("button", { name, exact: true });
  await cron.fill("0 0 2 * * ?");
  await expect(key("2")).toHaveAttribute("aria-pressed", "true");
  await key("14").click();
  await field(admin, "Weekday").check();
  await key("Monday to Friday").click();
  await key("Wed").click();
  await expect(cron).toHaveValue("0 0 2,14 ? * MON,TUE,THU,FRI");
  await expect(admin.getByText(/02:00 and 14:00/)).toBeVisible();
  await expect(admin.getByRole("list", { name: "Next times" }).getByRole("listitem")).toHaveCount(8);
  await expectAccessible(admin);

  await cron.fill("0 0 25 * * ?");
  await expect(cron).toHaveAccessibleDescription(/“25” is not between 0 and 23/);
});

test("daylight saving is pointed out where it touches the schedule", async ({ admin }) => {
  await open(admin, "/cron?cron=0+30+2+*+*+%3F&zone=Europe/Berlin");
  await expect(admin.getByText("the clocks skip 02:30, so it fires at 03:00")).toBeVisible();
  await expect(admin.getByText("the clocks show 02:30 twice. It fires only the first time")).toBeVisible();
  await field(admin, "Cron expression").fill("0 */30 * * * ?");
  await expect(admin.getByText("It fires both times")).toBeVisible();
  await field(admin, "Cron expression").fill("0 0 9 * * ?");
  await expect(admin.getByText("the clocks")).toHaveCount(0);
});
