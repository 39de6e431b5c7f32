"""An ordinary pyxxl service. Arguments: the server's URL, the token and the port to listen on."""

import asyncio
import sys

from pyxxl import ExecutorConfig, PyxxlRunner
from pyxxl.ctx import g

server, token, port = sys.argv[1:]
app = PyxxlRunner(
    ExecutorConfig(
        xxl_admin_baseurl=f"{server}/xxl-job-admin/api/",
        executor_app_name="billing",
        access_token=token,
        executor_listen_host="127.0.0.1",
        executor_listen_port=int(port),
        executor_url=f"http://127.0.0.1:{port}",
        dotenv_try=False,
    )
)


@app.register(name="greet")
async def greet():
    g.logger.info("收到参数：%s", g.xxl_run_data.executorParams)
    return f"你好，{g.xxl_run_data.executorParams}"


@app.register(name="shard")
async def shard():
    return f"{g.xxl_run_data.broadcastIndex}/{g.xxl_run_data.broadcastTotal} on {port}"


@app.register(name="object")
async def an_object():
    return {"问候": [1, None]}


@app.register(name="fail")
async def fail():
    raise ValueError("余额不足")


@app.register(name="chatter")
async def chatter():
    for line in range(2500):
        g.logger.info("line %d", line)


@app.register(name="wait")
async def wait():
    g.logger.info("waiting")
    try:
        await asyncio.sleep(3600)
    finally:
        g.logger.info("interrupted")


app.run_executor()
