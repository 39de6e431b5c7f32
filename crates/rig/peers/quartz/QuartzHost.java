import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.Date;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.quartz.CronScheduleBuilder;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobDetail;
import org.quartz.JobExecutionContext;
import org.quartz.Scheduler;
import org.quartz.Trigger;
import org.quartz.TriggerBuilder;
import org.quartz.impl.StdSchedulerFactory;

/** One node of a Quartz cluster. The arguments are a JDBC URL, the number of jobs, their cron and the benchmark's port. */
public final class QuartzHost {
    /** The triggers start only after they have all been stored, so that the scheduler begins with no backlog. */
    private static final long STORING_MILLIS_PER_JOB = 3;

    public static final class Note implements Job {
        @Override
        public void execute(JobExecutionContext context) {
            Arrivals.note(context.getJobDetail().getKey().getName(), context.getScheduledFireTime().getTime());
        }
    }

    public static void main(String[] arguments) throws Exception {
        String url = arguments[0];
        int count = Integer.parseInt(arguments[1]);
        createTables(url);
        Scheduler scheduler = new StdSchedulerFactory(settings(url)).getScheduler();

        Date start = new Date(System.currentTimeMillis() + 2000 + STORING_MILLIS_PER_JOB * count);
        Map<JobDetail, Set<? extends Trigger>> jobs = new HashMap<>();
        for (int index = 0; index < count; index++) {
            String name = Integer.toString(index);
            Trigger trigger = TriggerBuilder.newTrigger()
                    .withIdentity(name)
                    .withSchedule(CronScheduleBuilder.cronSchedule(arguments[2]))
                    .startAt(start)
                    .build();
            jobs.put(JobBuilder.newJob(Note.class).withIdentity(name).build(), Set.of(trigger));
        }
        scheduler.scheduleJobs(jobs, false);
        scheduler.start();
        Thread.sleep(Math.max(0, start.getTime() - System.currentTimeMillis()));
        Arrivals.report(Integer.parseInt(arguments[3]));
    }

    private static void createTables(String url) throws Exception {
        try (InputStream schema = Scheduler.class.getResourceAsStream("impl/jdbcjobstore/tables_postgres.sql");
                Connection connection = DriverManager.getConnection(url)) {
            connection.createStatement().execute(new String(schema.readAllBytes(), StandardCharsets.UTF_8));
        }
    }

    /** These are what a cluster needs, and the ten threads of Quartz's own default file. */
    private static Properties settings(String url) {
        Properties settings = new Properties();
        Map.of(
                        "scheduler.instanceId", "only",
                        "threadPool.threadCount", "10",
                        "jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX",
                        "jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate",
                        "jobStore.isClustered", "true",
                        "jobStore.dataSource", "main",
                        "dataSource.main.provider", "hikaricp",
                        "dataSource.main.driver", "org.postgresql.Driver",
                        "dataSource.main.URL", url,
                        "dataSource.main.maxConnections", "13")
                .forEach((name, value) -> settings.setProperty("org.quartz." + name, value));
        return settings;
    }
}
