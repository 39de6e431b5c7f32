import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

const PAGE = 5000;

/** A listening executor that accepts every run, never ends it, and serves `lines` as its log. */
export async function talkativeExecutor(lines: string[]): Promise<{ address: string; stop: () => void }> {
  const server = createServer((request, response) => {
    const reply = (body: object) => response.setHeader("content-type", "application/json").end(JSON.stringify(body));
    if (request.url !== "/log") {
      reply({ code: request.url === "/idleBeat" ? 500 : 200 });
      return;
    }
    void json(request).then((body) => {
      const { fromLineNum } = body as { fromLineNum: number };
      const page = lines.slice(fromLineNum - 1, fromLineNum - 1 + PAGE);
      const toLineNum = fromLineNum - 1 + page.length;
      reply({ code: 200, content: { fromLineNum, toLineNum, logContent: page.join(""), isEnd: false } });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    address: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    stop: () => { server.close().closeAllConnections(); },
  };
}
