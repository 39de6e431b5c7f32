import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, row } from "../support/fixtures.ts";
import { shell, test } from "../support/script-hosts.ts";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";

test("a run shows the trace that its trigger continued, and each attempt the traceparent that it got", async ({ admin, context, onbeat, hosts }) => {
  await hosts.connect("one");
  const job = await onbeat.createJob("traced", { ...shell('echo "got $TRACEPARENT"; exit 1'), retries: 1, retry_delay: 0.1 });
  const run = await onbeat.rest<{ id: number }>("POST", `jobs/${job.id}/trigger?wait=30`, { traceparent: `00-${TRACE}-00f067aa0ba902b7-01` });
  await context.grantPermissions(["clipboard-read"]);
  const copied = () => admin.evaluate(() => navigator.clipboard.readText());
  await open(admin, `/runs/${run.id}`);
  await expect(field(admin, "Trace ID")).toHaveValue(TRACE);
  await admin.locator(".facts").getByRole("button", { name: "Copy" }).click();
  expect(await copied()).toBe(TRACE);

  const parents = new Set<string>();
  for (const attempt of [row(admin, "Attempt 1"), row(admin, "Attempt 2")]) {
    await attempt.locator("summary").press("Enter");
    await attempt.getByRole("button", { name: "Copy" }).press("Enter");
    const parent = await copied();
    expect(parent).toMatch(new RegExp(`^00-${TRACE}-[0-9a-f]{16}-01$`));
    await attempt.getByRole("button", { name: /log/i }).click();
    await expect(admin.getByRole("log")).toContainText(`got ${parent}`);
    parents.add(parent);
  }
  expect(parents.size).toBe(2);
  await expectAccessible(admin);
});
