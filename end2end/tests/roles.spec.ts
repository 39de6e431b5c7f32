import { expect, open, row, signInAs, test } from "../support/fixtures.ts";
import { serverFunctions } from "../support/functions.ts";

const tomorrow = new Date(Date.now() + 86_400_000).toISOString();
const given = (right: boolean) => (right ? 200 : 403);

for (const { role, operates, edits, scripts } of [
  { role: "viewer", operates: false, edits: false, scripts: false },
  { role: "operator", operates: true, edits: false, scripts: false },
  { role: "editor", operates: true, edits: true, scripts: false },
  { role: "editor", operates: true, edits: true, scripts: true },
]) {
  const who = scripts ? "editor of scripts" : role;

  test(`the ${who} is offered, and allowed, only what the role gives`, async ({ page, onbeat, expectedErrors }) => {
    expectedErrors.push(/status of 403/);
    const demo = await onbeat.rest<{ id: number; token: string }>("POST", "groups", { name: "demo", scripts: true });
    onbeat.connectExecutor("demo", demo.token);
    const foreign = await onbeat.createGroup("private");
    const job = await onbeat.createJob("ours", { tags: ["shared"] });
    const hidden = await onbeat.createJob("theirs", { group: "private", tags: ["shared", "theirs"] });
    const [dana, other] = [await onbeat.createUser("dana", [{ group: "demo", role, scripts }]), await onbeat.createUser("other")];
    await signInAs(page, onbeat, "dana");

    await open(page, "/groups");
    await expect(row(page, "link://")).toContainText("Live");
    await expect(page.getByRole("region")).toHaveCount(1);
    await expect(page.getByRole("button", { name: "Drain" })).toBeVisible({ visible: operates });
    await expect(page.getByRole("link", { name: "New job" })).toBeVisible({ visible: edits });
    await expect(page.getByRole("link", { name: /^(Users|Cluster|New group|New token|Edit)$/ })).toHaveCount(0);
    await expect(page.getByRole("button", { name: "Delete" })).toHaveCount(0);
    for (const url of ["/users", "/users/new", "/cluster", "/groups/new", `/groups/${demo.id}/token`]) {
      await open(page, url);
      await expect(page.getByRole("alert"), url).toHaveText("You do not have the right to do this.");
    }
    await open(page, "/audit");
    await expect(row(page, "demo/ours")).toBeVisible();
    await expect(page.getByRole("main")).not.toContainText("private");

    const draft = { group: "demo", name: "new", task: { handler: "hello" } };
    const script = { ...draft, name: "script", task: { script: { language: "shell", source: "true" } } };
    const [run, hiddenRun] = [await onbeat.trigger(job), await onbeat.trigger(hidden)];
    await expect.poll(() => onbeat.rest("GET", `runs/${run.id}`)).toMatchObject({ state: "succeeded" });
    const { executors } = await onbeat.rest<{ executors: { address: string }[] }>("GET", `groups/${demo.id}`);
    const daily = await onbeat.createJob("daily", { schedule: { cron: "@daily" } });
    const failing = await onbeat.createJob("failing", { task: { handler: "absent" } });
    const failed = await onbeat.rest<{ id: number }>("POST", `jobs/${failing.id}/trigger?wait=30`, {});
    const range = { from: "2020-02-01", to: "2020-02-01" };
    const backfill = await onbeat.rest<{ items: { id: number }[] }>("POST", `jobs/${daily.id}/backfill`, range);
    const alarms = await onbeat.rest<{ items: { id: number }[] }>("GET", "alarms");
    const silence = (group: string) => onbeat.rest<{ id: number }>("POST", "silences", { group, duration: 600 });
    const hold = (group: string) => onbeat.rest<{ id: number }>("POST", "holds", { group, reason: "Later", from: tomorrow });
    const [ourHold, hiddenHold] = [await hold("demo"), await hold("private")];
    for (const { id } of [job, hidden]) {
      await onbeat.rest("PUT", `jobs/${id}/timers/order`, { in: "1h" });
    }
    const rules = [
      ["get_job", { id: job.id }, 200],
      ["get_job", { id: hidden.id }, 404],
      ["stop_job", { id: hidden.id }, 404],
      ["get_group", { id: foreign.id }, 404],
      ["start_job", { id: hidden.id }, 404],
      ["trigger_job", { id: hidden.id, request: {} }, 404],
      ["update_job", { id: hidden.id, draft }, 404],
      ["delete_job", { id: hidden.id }, 404],
      ["backfill_job", { id: hidden.id, request: { from: "2020-01-01", to: "2020-01-02" } }, 404],
      ["purge_runs", { request: { before: "2020-01-01", job: hidden.id } }, 404],
      ["preview_schedule", { request: { every: 5, job: hidden.id } }, 404],
      ["rerun", { id: hiddenRun.id, request: {} }, 404],
      ["drain_executor", { id: foreign.id, request: { executor: executors[0]?.address, drained: true } }, 404],
      ["cancel_chain", { id: run.id }, given(operates)],
      ["stop_job", { id: job.id }, given(operates)],
      ["trigger_job", { id: job.id, request: {} }, given(operates)],
      ["start_job", { id: job.id }, given(operates)],
      ["script_versions", { id: hidden.id }, 404],
      ["get_job_graph", { id: hidden.id }, 404],
      ["get_run", { id: hiddenRun.id }, 404],
      ["get_attempt_params", { id: hiddenRun.id, attempt: 1 }, 404],
      ["read_log", { id: hiddenRun.id, query: {} }, 404],
      ["read_log", { id: run.id, query: {} }, 200],
      ["cancel_run", { id: hiddenRun.id }, 404],
      ["cancel_run", { id: run.id }, given(operates)],
      ["cancel_chain", { id: hiddenRun.id }, 404],
      ["rerun", { id: run.id, request: {} }, given(operates)],
      ["backfill_job", { id: daily.id, request: { from: "2020-01-01", to: "2020-01-02" } }, given(operates)],
      ["drain_executor", { id: demo.id, request: { executor: executors[0]?.address, drained: true } }, given(operates)],
      ["purge_runs", { request: { before: "2020-01-01", job: job.id } }, given(edits)],
      ["purge_runs", { request: { before: "2020-01-01" } }, 403],
      ["delete_job", { id: (await onbeat.createJob("spare")).id }, given(edits)],
      ["set_timer", { id: job.id, draft: { key: "mine", in: "1h" } }, given(operates)],
      ["set_timer", { id: hidden.id, draft: { key: "mine", in: "1h" } }, 404],
      ["move_timer", { id: job.id, key: "order", to: { in: "2h" } }, given(operates)],
      ["move_timer", { id: hidden.id, key: "order", to: { in: "2h" } }, 404],
      ["cancel_timer", { id: job.id, key: "order" }, given(operates)],
      ["cancel_timer", { id: hidden.id, key: "order" }, 404],
      ["find_timers", { id: job.id, filter: { prefix: "order" } }, 200],
      ["find_timers", { id: hidden.id, filter: { prefix: "order" } }, 404],
      ["get_timer_summary", { id: job.id }, 200],
      ["get_timer_summary", { id: hidden.id }, 404],
      ["list_items", { id: run.id, filter: {} }, 200],
      ["list_items", { id: hiddenRun.id, filter: {} }, 404],
      ["get_item", { id: hiddenRun.id, key: "north" }, 404],
      ["save_calendar", { draft: { name: "mine" } }, 403],
      ["read_holidays", { file: "" }, 403],
      ["import_calendar", { name: "mine", file: "", options: {} }, 403],
      ["delete_calendar", { name: "mine" }, 403],
      ["accept_clock", {}, 403],
      ["dismiss_alarm", { id: alarms.items[0]?.id }, given(operates)],
      ["create_silence", { draft: { job: job.id, duration: 60 } }, given(operates)],
      ["create_silence", { draft: { job: hidden.id, duration: 60 } }, 404],
      ["create_silence", { draft: { duration: 60 } }, 403],
      ["end_silence", { id: (await silence("demo")).id }, given(operates)],
      ["end_silence", { id: (await silence("private")).id }, 404],
      ["mark_succeeded", { id: failed.id, request: { note: "Done by hand" } }, given(operates)],
      ["mark_succeeded", { id: hiddenRun.id, request: { note: "Done by hand" } }, 404],
      ["plan_backfill", { id: daily.id, request: range }, given(operates)],
      ["plan_backfill", { id: hidden.id, request: range }, 404],
      ["cancel_backfill", { id: backfill.items[0]?.id }, given(operates)],
      ["cancel_backfill", { id: hiddenRun.id }, 404],
      ["get_chain", { id: failed.id }, 200],
      ["get_chain", { id: hiddenRun.id }, 404],
      ["get_grid", { id: job.id, query: {} }, 200],
      ["get_grid", { id: hidden.id, query: {} }, 404],
      ["list_waits", { id: job.id }, 200],
      ["list_waits", { id: hidden.id }, 404],
      ["create_hold", { draft: { job: job.id, reason: "Later", from: tomorrow } }, given(operates)],
      ["create_hold", { draft: { job: hidden.id, reason: "Now" } }, 404],
      ["create_hold", { draft: { reason: "Now" } }, 403],
      ["get_backlog", { id: ourHold.id, request: {} }, 200],
      ["get_backlog", { id: hiddenHold.id, request: {} }, 404],
      ["release_hold", { id: ourHold.id, request: {} }, given(operates)],
      ["release_hold", { id: hiddenHold.id, request: {} }, 404],
      ["save_channel", { draft: { name: "mine", kind: "mail", to: ["me@example.com"] } }, 403],
      ["test_channel", { name: "mine" }, 403],
      ["delete_channel", { name: "mine" }, 403],
      ["list_secrets", { id: demo.id }, 200],
      ["list_secrets", { id: foreign.id }, 404],
      ["save_secret", { id: demo.id, name: "KEY", draft: { value: "tangerine" } }, given(scripts)],
      ["save_secret", { id: foreign.id, name: "KEY", draft: { value: "tangerine" } }, 404],
      ["delete_secret", { id: demo.id, name: "KEY" }, given(scripts)],
      ["delete_secret", { id: foreign.id, name: "KEY" }, 404],
      ["label_executor", { id: demo.id, request: { executor: `${onbeat.url}/executor`, reserved: true } }, 403],
      ["list_users", {}, 403],
      ["get_sign_in_setup", {}, 403],
      ["get_sign_in_rules", {}, 403],
      ["update_sign_in_rules", { draft: { rules: [{ directory_group: "mine", admin: true }] } }, 403],
      ["preview_roles", { request: { person: "other" } }, 403],
      ["remove_second_factor", { id: other.id }, 403],
      ["get_cluster", {}, 403],
      ["create_job", { draft }, given(edits)],
      ["create_job", { draft: script }, given(scripts)],
      ["update_job", { id: job.id, draft: { ...draft, name: "ours", tags: ["shared"] } }, given(edits)],
      ["create_group", { draft: { name: "mine" } }, 403],
      ["update_group", { id: demo.id, draft: { name: "demo", tokenless: true } }, 403],
      ["replace_group_token", { id: demo.id, request: {} }, 403],
      ["delete_group", { id: demo.id }, 403],
      ["get_user", { id: other.id }, 403],
      ["create_user", { draft: { name: "friend", password: "long enough" } }, 403],
      ["update_user", { id: dana.id, draft: { name: "dana", admin: true } }, 403],
      ["delete_user", { id: other.id }, 403],
      ["list_tokens", { owner: other.id }, 403],
      ["revoke_token", { owner: other.id, id: 1 }, 403],
      // Open to everyone, so what counts is that the reply holds nothing of the other group.
      ["change_jobs", { ids: [hidden.id], change: "Delete" }, 200],
      ["change_tagged_jobs", { tag: "shared", change: "stop" }, 200],
      ["list_tags", {}, 200],
      ["change_runs", { request: { ids: [hiddenRun.id], change: "rerun" } }, 200],
      ["preview_pairing", { draft: { group: "demo", after: ["ours", "daily"], period: "day" } }, 200],
      ["list_holds", {}, 200],
      ["list_groups", {}, 200],
      ["list_jobs", { filter: {} }, 200],
      ["list_runs", { filter: {} }, 200],
      ["search_runs", { filter: { search: "x" } }, 200],
      ["search_logs", { filter: { search: "x" } }, 200],
      ["list_calendars", {}, 200],
      ["list_alarms", { filter: {} }, 200],
      ["list_silences", {}, 200],
      ["list_channels", {}, 200],
      ["list_receivers", {}, 200],
      ["job_changes", { id: hidden.id }, 200],
      ["name_job", { id: hidden.id }, 200],
      ["name_run", { id: hiddenRun.id }, 200],
      ["count_jobs", { filter: {} }, 200],
      ["suggest_jobs", { typed: "the" }, 200],
      ["search_audit", { filter: {} }, 200],
      ["get_overview", {}, 200],
      ["get_statistics", { period: "day", zone: "UTC" }, 200],
      ["get_forecast", { zone: "UTC" }, 200],
      ["preview_schedule", { request: { cron: "@daily" } }, 200],
    ] as const;
    for (const [name, data, status] of rules) {
      const reply = await page.request.post(`/console/${name}`, { data });
      expect.soft(reply.status(), `${name} ${JSON.stringify(data)}`).toBe(status);
      expect.soft(await reply.text(), name).not.toMatch(/"private"|theirs/);
    }
    expect(await onbeat.rest("GET", `jobs/${hidden.id}`)).toMatchObject({ name: "theirs", enabled: true });

    const ownAccount = ["sign_in", "sign_out", "me", "change_password", "create_token", "offer_second_factor", "set_second_factor", "remove_own_second_factor"];
    const ruled = new Set([...ownAccount, ...rules.map(([name]) => name)]);
    expect(ruled, "every server function has a rule here").toEqual(new Set(await serverFunctions()));
  });
}
