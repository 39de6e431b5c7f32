import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import type { Page } from "@playwright/test";

import { expect, open, row, signInAs, test } from "../support/fixtures.ts";

/** Calls a server function that must succeed. */
async function call<Reply>(page: Page, name: string, data: object = {}): Promise<Reply> {
  const reply = await page.request.post(`/console/${name}`, { data });
  await expect(reply, name).toBeOK();
  return (await reply.json()) as Reply;
}

test("no token opens the console, and no cookie opens REST", async ({ admin, request, onbeat }) => {
  const { token } = await onbeat.rest<{ token: string }>("POST", "users/1/tokens", { name: "full", scope: "full" });
  for (const tried of ["", "default_token", token]) {
    const headers = { authorization: `Bearer ${tried}`, "xxl-job-access-token": tried };
    expect((await request.post("/console/list_groups", { headers })).status()).toBe(401);
  }
  expect((await admin.request.post("/api/v1/groups", { data: { name: "forged" } })).status()).toBe(401);
});

test("a changed role applies to the next call of a user who is signed in", async ({ page, onbeat }) => {
  await onbeat.createGroup("demo");
  const [job, dana] = [await onbeat.createJob("tick"), await onbeat.createUser("dana")];
  await signInAs(page, onbeat, "dana");
  for (const [role, status] of [["operator", 200], ["viewer", 403], [null, 404]] as const) {
    await onbeat.rest("PUT", `users/${dana.id}`, { name: "dana", grants: role ? [{ group: "demo", role }] : [] });
    expect((await page.request.post("/console/stop_job", { data: { id: job.id } })).status(), `${role}`).toBe(status);
  }
});

test("an editor of one group can neither create in, move into nor link to another", async ({ page, onbeat }) => {
  await onbeat.createGroup("demo");
  await onbeat.createGroup("sales");
  const own = await onbeat.createJob("own");
  await onbeat.createJob("plan", { group: "sales" });
  await onbeat.createUser("dana", [{ group: "demo", role: "editor", scripts: true }]);
  await signInAs(page, onbeat, "dana");

  for (const [name, change, field] of [
    ["create_job", { group: "sales" }, "group"],
    ["update_job", { group: "sales" }, "group"],
    ["update_job", { after: ["sales/plan"] }, "after[0]"],
  ] as const) {
    const draft = { group: "demo", name: "own", task: { handler: "hello" }, ...change };
    const reply = await page.request.post(`/console/${name}`, { data: { id: own.id, draft } });
    expect(await reply.json()).toMatchObject({ Refused: { Invalid: [{ field }] } });
  }
  expect(await onbeat.rest("GET", "jobs?search=own")).toMatchObject({ items: [{ group: "demo", after: [], revision: 1 }] });
});

test("no server function can be told an address to call, nor an HTTP job one that is not allowed", async ({ admin, onbeat }) => {
  let calls = 0;
  const bait = createServer((_, response) => response.end(String(++calls)));
  await once(bait.listen(0, "127.0.0.1"), "listening");
  const address = `http://127.0.0.1:${(bait.address() as AddressInfo).port}/`;
  try {
    await onbeat.createGroup("demo");
    const job = await onbeat.createJob("tick");
    const run = await onbeat.trigger(job);
    for (const [name, data] of [
      ["trigger_job", { id: job.id, request: { addressList: address } }],
      ["read_log", { id: run.id, query: { executor: address } }],
    ] as const) {
      expect((await admin.request.post(`/console/${name}`, { data })).status(), name).toBe(400);
    }
    // It takes nothing but the run, and passes over the rest.
    await call(admin, "cancel_run", { id: run.id, executor: address });

    const draft = { group: "local", name: "call", task: { http: { url: address } } };
    const { id } = await call<{ id: number }>(admin, "create_job", { draft });
    const refused = await call<{ id: number }>(admin, "trigger_job", { id, request: {} });
    await expect.poll(() => onbeat.rest("GET", `runs/${refused.id}`)).toMatchObject({ state: "failed" });
    expect(calls).toBe(0);
  } finally {
    bait.close();
  }
});

test.describe("with the server's log at its fullest", () => {
  test.use({ settings: { ONBEAT_LOG: "onbeat=trace" } });

  test("a secret entered in the console is in no later reply, page or log", async ({ admin, onbeat }) => {
    const secrets = ["a-header-secret", "a-user-password"];
    const group = await call<{ id: number; token: string }>(admin, "create_group", { draft: { name: "demo" } });
    onbeat.connectExecutor("demo", group.token);
    const rotated = await call<{ token: string }>(admin, "replace_group_token", { id: group.id, request: { overlap: "1h" } });
    const personal = await call<{ token: string }>(admin, "create_token", { draft: { name: "deploy" } });
    const user = await call<{ id: number }>(admin, "create_user", { draft: { name: "dana", password: secrets[1] } });
    const http = { url: "https://onbeat.invalid/", secret_headers: { "X-Key": secrets[0] } };
    const job = await call<{ id: number }>(admin, "create_job", { draft: { group: "demo", name: "call", task: { http } } });
    const run = await call<{ id: number }>(admin, "trigger_job", { id: job.id, request: {} });
    await admin.request.post("/console/sign_in", { form: { name: secrets[1] ?? "", password: secrets[1] ?? "" } });

    const replies = [
      ...["list_groups", "list_users", "list_tokens", "me", "get_overview"].map((name) => call(admin, name)),
      ...["list_jobs", "list_runs", "search_audit"].map((name) => call(admin, name, { filter: {} })),
      ...["get_job", "job_changes", "get_job_graph"].map((name) => call(admin, name, { id: job.id })),
      call(admin, "get_group", { id: group.id }),
      call(admin, "get_user", { id: user.id }),
      call(admin, "get_run", { id: run.id }),
      ...["groups", "users", "users/1/tokens", "jobs", "runs", "audit"].map((route) => onbeat.rest("GET", route)),
      ...["/groups", "/account", "/audit", `/groups/${group.id}/edit`, `/jobs/${job.id}/edit`, `/users/${user.id}/edit`].map(
        async (url) => (await admin.request.get(url)).text(),
      ),
    ];
    const shown = JSON.stringify(await Promise.all(replies)) + onbeat.output;
    expect(shown.toLowerCase()).toContain("x-key");
    for (const secret of [...secrets, group.token, rotated.token, personal.token, "argon2"]) {
      expect(shown.includes(secret), secret).toBe(false);
    }
  });
});

test("template syntax in a job's name and shell characters in its parameters stay as typed", async ({ admin, onbeat }) => {
  await onbeat.createDemoGroup();
  const [template, params] = ["${run.id} {{ name }} <%= 7*7 %> #{7*7} %s", "$(id) `id`; a|b > 'c' \"d\" $HOME"];
  const draft = { group: "demo", name: `${template} console`, task: { handler: "hello" }, params };
  for (const job of [
    await call<{ id: number; name: string }>(admin, "create_job", { draft }),
    await onbeat.createJob(`${template} REST`, { params }),
  ]) {
    expect(job.name).toContain(template);
    await open(admin, `/jobs/${job.id}`);
    await admin.getByRole("button", { name: "Delete" }).click();
    await admin.getByRole("dialog", { name: `Delete the job “${job.name}”?` }).getByRole("button", { name: "Cancel" }).click();
    await admin.getByRole("button", { name: "Run now" }).click();
    await expect(admin.getByRole("log")).toContainText(`Hello, ${params}!`);
    await expect(admin.getByRole("link", { name: job.name })).toBeVisible();
  }
});

test("what is done in the console is audited, and outlives the job and its history", async ({ admin, request, onbeat }) => {
  await onbeat.rest("POST", "groups", { name: "demo", scripts: true });
  const dana = await onbeat.createUser("dana", [{ group: "demo", role: "viewer" }]);
  const settings = (cron: string, source: string) => ({ schedule: { cron }, task: { script: { language: "shell", source } } });
  const { id } = await onbeat.createJob("close", settings("@daily", "echo old"));
  await call(admin, "update_job", { id, draft: { group: "demo", name: "close", ...settings("@weekly", "echo new") } });
  await call(admin, "trigger_job", { id, request: {} });
  await call(admin, "update_user", { id: dana.id, draft: { name: "dana", grants: [{ group: "demo", role: "operator" }] } });
  await onbeat.rest("PUT", `users/${dana.id}`, { name: "dana", grants: [{ group: "demo", role: "editor" }] });
  await request.post("/console/sign_in", { form: { name: "dana", password: "a guess" } });
  await call(admin, "delete_job", { id });
  await call(admin, "purge_runs", { request: { before: "2999-01-01" } });

  await open(admin, "/audit?search=close");
  await expect(admin.locator("tbody .name")).toHaveText(["Deleted a job", "Triggered a job", "Changed a job", "Created a job"]);
  const edit = row(admin, "Changed a job");
  await expect(edit).toContainText(/admin\s*Console · 127\.0\.0\.1.*\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/);
  await expect(edit.getByRole("deletion")).toHaveText(["@daily", "echo old"]);
  await expect(edit.getByRole("insertion")).toHaveText(["@weekly", "echo new"]);

  await admin.getByRole("searchbox").fill("dana");
  await expect(row(admin, "Failed to sign in")).toContainText("127.0.0.1");
  const promotions = row(admin, "Changed a user");
  await expect(promotions).toContainText(["REST API", "Console"]);
  await expect(promotions.getByRole("term")).toHaveText(["Role · demo", "Role · demo"]);
  await expect(promotions.getByRole("deletion")).toHaveText(["Operator", "Viewer"]);
  await expect(promotions.getByRole("insertion")).toHaveText(["Editor", "Operator"]);
});
