import com.xxl.job.core.biz.model.ReturnT;
import com.xxl.job.core.executor.XxlJobExecutor;
import com.xxl.job.core.handler.IJobHandler;
import com.xxl.job.core.log.XxlJobLogger;
import com.xxl.job.core.util.ShardingUtil;

public class Handlers {
    private interface Handler {
        String run(String params) throws Exception;
    }

    private final int port;

    Handlers(int port) {
        this.port = port;
    }

    XxlJobExecutor executor() {
        register("greet", params -> {
            XxlJobLogger.log("收到参数：{}", params);
            return "你好，" + params;
        });
        register("shard", params -> {
            ShardingUtil.ShardingVO shard = ShardingUtil.getShardingVo();
            return shard.getIndex() + "/" + shard.getTotal() + " on " + port;
        });
        register("fail", params -> {
            throw new IllegalStateException("余额不足");
        });
        register("chatter", params -> {
            for (int line = 0; line < 2500; line++) {
                XxlJobLogger.log("line {}", line);
            }
            return null;
        });
        register("wait", params -> {
            XxlJobLogger.log("waiting");
            try {
                Thread.sleep(3_600_000);
                return null;
            } finally {
                XxlJobLogger.log("interrupted");
            }
        });
        return new XxlJobExecutor();
    }

    // In 2.2, annotated handlers need Spring.
    private static void register(String name, Handler handler) {
        XxlJobExecutor.registJobHandler(name, new IJobHandler() {
            @Override
            public ReturnT<String> execute(String params) throws Exception {
                return new ReturnT<>(ReturnT.SUCCESS_CODE, handler.run(params));
            }
        });
    }
}
