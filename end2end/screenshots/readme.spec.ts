import { expect, test } from "../support/fixtures.ts";
import { populate, shoot } from "./scene.ts";

test.use({ viewport: { width: 1280, height: 760 } });

test("the README's pictures", async ({ admin, onbeat }) => {
  const { run } = await populate(onbeat);
  await shoot(admin, "/", "dashboard", false);
  await shoot(admin, "/jobs", "jobs", false);
  await admin.emulateMedia({ colorScheme: "dark" });
  await shoot(admin, `/runs/${run.id}`, "run", false);
  await expect(admin.getByText("Wrote row 6 of 6").first()).toBeVisible();
});
