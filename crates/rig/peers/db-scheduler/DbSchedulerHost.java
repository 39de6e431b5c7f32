import com.github.kagkarlsson.scheduler.Scheduler;
import com.github.kagkarlsson.scheduler.task.SchedulableInstance;
import com.github.kagkarlsson.scheduler.task.helper.OneTimeTask;
import com.github.kagkarlsson.scheduler.task.helper.Tasks;
import com.zaxxer.hikari.HikariDataSource;
import java.io.DataOutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.sql.Connection;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntFunction;

/**
 * One instance of db-scheduler. The arguments are a JDBC URL, the benchmark's port, and one of these:
 *
 * <ul>
 *   <li>{@code set THREADS rising|random MILLIS} sets tasks singly, and reports their number and the nanoseconds taken.
 *   <li>{@code fire COUNT MILLIS} runs tasks that fall due evenly over that time, and reports their starts.
 * </ul>
 */
public final class DbSchedulerHost {
    private static final int THREADS = 20;
    /** Each of the benchmark's callers has a connection, and so has each of the scheduler's threads. */
    private static final int CONNECTIONS = 66;
    private static final int BATCH = 1000;
    /** A Java program is slow until its code has been compiled. */
    private static final int WARM_UP_TASKS = 20_000;
    private static final Duration WARM_UP_TIME = Duration.ofSeconds(5);

    private final HikariDataSource database = new HikariDataSource();
    private final CountDownLatch warmedUp = new CountDownLatch(WARM_UP_TASKS);
    private final OneTimeTask<Void> warmUp = Tasks.oneTime("warm-up").execute((task, context) -> warmedUp.countDown());
    private final OneTimeTask<Void> expire = Tasks.oneTime("expire-order").execute((task, context) ->
            Arrivals.note(task.getId(), context.getExecution().executionTime.toEpochMilli()));
    private final Scheduler scheduler;

    public static void main(String[] arguments) {
        try {
            DbSchedulerHost host = new DbSchedulerHost(arguments[0]);
            int port = Integer.parseInt(arguments[1]);
            int count = Integer.parseInt(arguments[3]);
            if (arguments[2].equals("set")) {
                host.set(port, count, arguments[4].equals("random"), Duration.ofMillis(Long.parseLong(arguments[5])));
            } else {
                host.fire(port, count, Long.parseLong(arguments[4]));
            }
        } catch (Exception error) {
            // The scheduler's threads would keep the process alive.
            error.printStackTrace();
            System.exit(1);
        }
    }

    private DbSchedulerHost(String url) throws Exception {
        database.setJdbcUrl(url);
        database.setMaximumPoolSize(CONNECTIONS);
        database.setMinimumIdle(THREADS);
        // The jar has no schema. The index for priorities is left out, since they are off.
        execute("""
                CREATE TABLE scheduled_tasks (
                    task_name text, task_instance text, PRIMARY KEY (task_name, task_instance),
                    execution_time timestamptz NOT NULL, picked boolean NOT NULL, version bigint NOT NULL,
                    task_data bytea, picked_by text, priority smallint, consecutive_failures integer,
                    last_heartbeat timestamptz, last_success timestamptz, last_failure timestamptz);
                CREATE INDEX ON scheduled_tasks (execution_time);
                CREATE INDEX ON scheduled_tasks (last_heartbeat)""");
        scheduler = Scheduler.create(database, warmUp, expire)
                .threads(THREADS)
                .pollUsingLockAndFetch(4.0, 20.0)
                .pollingInterval(Duration.ofMillis(50))
                .build();
        scheduler.start();
    }

    private void set(int port, int threads, boolean hasRandomKeys, Duration duration) throws Exception {
        setSingly(threads, hasRandomKeys, WARM_UP_TIME);
        execute("TRUNCATE scheduled_tasks");
        long began = System.nanoTime();
        long count = setSingly(threads, hasRandomKeys, duration);
        long took = System.nanoTime() - began;
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            DataOutputStream out = new DataOutputStream(socket.getOutputStream());
            out.writeLong(count);
            out.writeLong(took);
        }
    }

    private long setSingly(int threads, boolean hasRandomKeys, Duration duration) throws Exception {
        AtomicLong count = new AtomicLong();
        Instant end = Instant.now().plus(duration);
        Callable<Void> caller = () -> {
            while (Instant.now().isBefore(end)) {
                long number = count.getAndIncrement();
                String key = hasRandomKeys ? UUID.randomUUID().toString() : "order-" + (1_000_000_000L + number);
                scheduler.scheduleIfNotExists(expire.instance(key), Instant.now().plus(duration).plusSeconds(1800));
            }
            return null;
        };
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        for (Future<Void> outcome : pool.invokeAll(Collections.nCopies(threads, caller))) {
            outcome.get();
        }
        pool.shutdown();
        return count.get();
    }

    /** Setting the warm-up's tasks shows how far ahead the others must be, for all to be set before the first is due. */
    private void fire(int port, int count, long spreadMillis) throws Exception {
        Instant began = Instant.now();
        setInBatches(warmUp, WARM_UP_TASKS, number -> began);
        Duration allowed = Duration.between(began, Instant.now()).multipliedBy(count).dividedBy(WARM_UP_TASKS);
        warmedUp.await();

        Instant first = Instant.now().plus(allowed.multipliedBy(2)).plusSeconds(3).truncatedTo(ChronoUnit.SECONDS);
        setInBatches(expire, count, number -> first.plusMillis(spreadMillis * number / count));
        // Without statistics, PostgreSQL may sort the whole table for each poll.
        execute("ANALYZE scheduled_tasks");
        long left = Duration.between(Instant.now(), first).toMillis();
        if (left < 0) {
            throw new IllegalStateException("The tasks fell due before all were set.");
        }
        Thread.sleep(left);
        Arrivals.report(port);
    }

    private void setInBatches(OneTimeTask<Void> task, int count, IntFunction<Instant> due) {
        for (int first = 0; first < count; first += BATCH) {
            List<SchedulableInstance<?>> batch = new ArrayList<>();
            for (int number = first; number < Math.min(count, first + BATCH); number++) {
                batch.add(SchedulableInstance.of(task.instance(Integer.toString(number)), due.apply(number)));
            }
            scheduler.scheduleBatch(batch);
        }
    }

    private void execute(String sql) throws Exception {
        try (Connection connection = database.getConnection()) {
            connection.createStatement().execute(sql);
        }
    }
}
