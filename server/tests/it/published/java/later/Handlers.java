import com.xxl.job.core.context.XxlJobHelper;
import com.xxl.job.core.executor.XxlJobExecutor;
import com.xxl.job.core.executor.impl.XxlJobSimpleExecutor;
import com.xxl.job.core.handler.annotation.XxlJob;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.OffsetDateTime;
import java.util.Collections;

public class Handlers {
    private final int port;

    Handlers(int port) {
        this.port = port;
    }

    XxlJobExecutor executor() {
        XxlJobSimpleExecutor executor = new XxlJobSimpleExecutor();
        executor.setXxlJobBeanList(Collections.singletonList(this));
        return executor;
    }

    @XxlJob("greet")
    public void greet() {
        XxlJobHelper.log("收到参数：{}", XxlJobHelper.getJobParam());
        XxlJobHelper.handleSuccess("你好，" + XxlJobHelper.getJobParam());
    }

    @XxlJob("shard")
    public void shard() {
        XxlJobHelper.handleSuccess(XxlJobHelper.getShardIndex() + "/" + XxlJobHelper.getShardTotal() + " on " + port);
    }

    @XxlJob("fail")
    public void fail() {
        throw new IllegalStateException("余额不足");
    }

    @XxlJob("chatter")
    public void chatter() {
        for (int line = 0; line < 2500; line++) {
            XxlJobHelper.log("line {}", line);
        }
    }

    /** Notes its own start, for the fault suite's checker. The parameter is the time that the run is for. */
    @XxlJob("record")
    public void record() throws IOException {
        long scheduled = OffsetDateTime.parse(XxlJobHelper.getJobParam()).toInstant().toEpochMilli();
        String line = XxlJobHelper.getJobId() + " " + scheduled + " " + System.currentTimeMillis();
        Files.writeString(Path.of("starts"), line + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    @XxlJob("wait")
    public void await() throws InterruptedException {
        XxlJobHelper.log("waiting");
        try {
            Thread.sleep(3_600_000);
        } finally {
            XxlJobHelper.log("interrupted");
        }
    }
}
