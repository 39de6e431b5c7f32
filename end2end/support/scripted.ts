import { once } from "node:events";
import { WebSocket } from "ws";
import type { Onbeat } from "./onbeat.ts";

export interface Attempt {
  shard: number;
  number: number;
  params: string;
  /** The key of the item or the timer that this is an attempt of. */
  key?: string;
  /** Logs whole lines. A `line` beyond the last one leaves a gap. */
  log: (text: string, line?: number) => void;
  end: (outcome: "succeeded" | "failed", message?: string) => void;
}

interface Message {
  type: string;
  attempt: number;
  shard: number;
  number: number;
  params: string;
  work_key?: string;
}

/** Connects an executor on the link whose handler `scripted` does what the test says. It ends with the server. */
export async function scriptedExecutor(onbeat: Onbeat, group: string, handle: (attempt: Attempt) => void): Promise<void> {
  const { token } = await onbeat.createGroup(group);
  const link = new WebSocket(`${onbeat.url.replace("http", "ws")}/api/link`, { headers: { authorization: `Bearer ${token}` } });
  const send = (message: object) => {
    link.send(JSON.stringify([message]));
  };
  const start = ({ attempt, shard, number, params, work_key: key }: Message) => {
    let next = 1;
    send({ type: "accepted", attempt });
    handle({
      shard,
      number,
      params,
      key,
      log: (text, line = next) => {
        send({ type: "log", attempt, line, text });
        next = line + text.split("\n").length - 1;
      },
      end: (outcome, message = "") => {
        send({ type: "result", attempt, outcome, message, ago_ms: 0 });
      },
    });
  };
  link.on("message", (frame: Buffer) => {
    (JSON.parse(frame.toString()) as Message[]).filter(({ type }) => type === "run").forEach(start);
  });

  await once(link, "open");
  const abilities = { handlers: ["scripted"], scripts: [], http: false, capacity: 1000, draining: false };
  send({ type: "hello", protocol: 1, group, name: "scripted", instance: "only", version: "1", ...abilities });
  await once(link, "message");
  const pings = setInterval(send, 2000, { type: "ping" });
  link.on("close", () => {
    clearInterval(pings);
  });
}
