import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";

import { expect } from "@playwright/test";

import { Program } from "./program.ts";

export interface Job {
  id: number;
  name: string;
  enabled: boolean;
}

/** A server on a free port with an empty data folder, and the executors connected to it. */
export class Onbeat {
  url = "";
  password = "";
  readonly #token = randomBytes(24).toString("hex");
  readonly #executors: Program[] = [];
  #folder = "";
  #server?: Program;

  get output(): string {
    return [this.#server, ...this.#executors].map((program) => program?.output).join("\n");
  }

  async start(settings: Record<string, string> = {}): Promise<void> {
    this.#folder = await mkdtemp(path.join(tmpdir(), "onbeat-"));
    this.#server = new Program("onbeat", ["serve"], {
      ONBEAT_LISTEN: "127.0.0.1:0",
      ONBEAT_DATA_DIR: path.join(this.#folder, "data"),
      ONBEAT_API_TOKEN: this.#token,
      ...settings,
    });
    this.url = await this.#server.printed(/^Onbeat is ready at (\S+)\/\n/m);
    this.password = settings.ONBEAT_ADMIN_PASSWORD ?? (await this.#server.printed(/^Sign in as admin with the password (\S+)\n/m));
  }

  /** Stops the server, and starts it again on the same data and at the same address. */
  async restart(settings: Record<string, string> = {}): Promise<void> {
    await this.#server?.stop();
    const place = { ONBEAT_DATA_DIR: path.join(this.#folder, "data"), ONBEAT_LISTEN: new URL(this.url).host };
    this.#server = new Program("onbeat", ["serve"], { ...place, ONBEAT_API_TOKEN: this.#token, ...settings });
    await this.#server.printed(/^Onbeat is ready at (\S+)\/\n/m);
  }

  /** Stops the server, marks its database as restored from a backup, and starts it again at the same address. */
  async restartAsRestored(): Promise<void> {
    await this.#server?.stop();
    const data = { ONBEAT_DATA_DIR: path.join(this.#folder, "data") };
    const restore = new Program("onbeat", ["restore", "--mark"], data);
    await restore.ended();
    expect(restore.output).toContain("under a hold");
    await this.restart();
  }

  async stopExecutors(): Promise<void> {
    await Promise.all(this.#executors.map((executor) => executor.stop()));
  }

  async stop(): Promise<void> {
    await this.stopExecutors();
    await this.#server?.stop();
    await rm(this.#folder, { recursive: true, force: true });
  }

  /** Starts the demo executor, whose handlers are `hello`, `report` and `flaky`. */
  connectExecutor(group: string, token: string, name = `worker-${this.#executors.length + 1}`): void {
    const executor = new Program("examples/demo", [], {
      ONBEAT_SERVER: this.url,
      ONBEAT_GROUP: group,
      ONBEAT_EXECUTOR_TOKEN: token,
      ONBEAT_EXECUTOR_NAME: name,
      ONBEAT_EXECUTOR_LOG_DIR: path.join(this.#folder, `logs-${this.#executors.length}`),
    });
    this.#executors.push(executor);
  }

  async rest<Reply>(method: string, route: string, body?: object): Promise<Reply> {
    const response = await fetch(`${this.url}/api/v1/${route}`, {
      method,
      headers: { authorization: `Bearer ${this.#token}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    expect(response.ok, `${method} ${route} gave ${text}`).toBe(true);
    return JSON.parse(text) as Reply;
  }

  async createGroup(name: string, title = ""): Promise<{ id: number; token: string }> {
    return this.rest("POST", "groups", { name, title });
  }

  /** The user has the same password as `admin`. */
  async createUser(name: string, grants: object[] = []): Promise<{ id: number }> {
    return this.rest("POST", "users", { name, password: this.password, grants });
  }

  /** Creates the group `demo`, with an executor. */
  async createDemoGroup(): Promise<void> {
    this.connectExecutor("demo", (await this.createGroup("demo")).token);
  }

  async createJob(name: string, settings: object = {}): Promise<Job> {
    return this.rest("POST", "jobs", { group: "demo", name, task: { handler: "hello" }, ...settings });
  }

  async trigger(job: Job): Promise<{ id: number }> {
    return this.rest("POST", `jobs/${job.id}/trigger`, {});
  }
}
