import com.xxl.job.core.executor.XxlJobExecutor;
import com.xxl.job.core.log.XxlJobFileAppender;
import java.lang.reflect.Field;
import java.nio.file.Path;

/**
 * An ordinary Java service. Arguments: the server's URL, the token, the port to listen on and,
 * if it is reached through a proxy, that proxy's URL.
 *
 * <p>The way to write a handler changed in 2.3, so there is a {@code Handlers} for either side of that.
 */
public class Host {
    public static void main(String[] arguments) throws Exception {
        int port = Integer.parseInt(arguments[2]);
        XxlJobExecutor executor = new Handlers(port).executor();
        executor.setAdminAddresses(arguments[0] + "/xxl-job-admin");
        executor.setAccessToken(arguments[1]);
        executor.setAppname("billing");
        executor.setIp("127.0.0.1");
        executor.setPort(port);
        if (arguments.length > 3) {
            executor.setAddress(arguments[3]);
        }
        Path logs = Path.of("logs-" + port).toAbsolutePath();
        executor.setLogPath(logs.toString());
        keepResultsIn(logs.resolve("results"));
        executor.start();
        Runtime.getRuntime().addShutdownHook(new Thread(executor::destroy));
        Thread.currentThread().join();
    }

    /**
     * Release 3.3.2 keeps undelivered results under /data whatever its log path, and has no setting for that.
     * Executors on one machine would take each other's, and send them to the wrong server.
     */
    private static void keepResultsIn(Path folder) throws IllegalAccessException {
        for (Field field : XxlJobFileAppender.class.getDeclaredFields()) {
            if (field.getName().equals("callbackLogPath")) {
                field.setAccessible(true);
                field.set(null, folder.toString());
            }
        }
    }
}
