import java.lang.reflect.Field;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.shardingsphere.elasticjob.api.JobConfiguration;
import org.apache.shardingsphere.elasticjob.infra.env.IpUtils;
import org.apache.shardingsphere.elasticjob.lite.api.bootstrap.impl.ScheduleJobBootstrap;
import org.apache.shardingsphere.elasticjob.lite.internal.schedule.JobRegistry;
import org.apache.shardingsphere.elasticjob.lite.internal.schedule.JobScheduleController;
import org.apache.shardingsphere.elasticjob.reg.zookeeper.ZookeeperConfiguration;
import org.apache.shardingsphere.elasticjob.reg.zookeeper.ZookeeperRegistryCenter;
import org.apache.shardingsphere.elasticjob.simple.job.SimpleJob;

/** One Elastic-Job instance. The arguments are ZooKeeper's address, the number of jobs, their cron and the benchmark's port. */
public final class ElasticJobHost {
    public static void main(String[] arguments) throws Exception {
        useLoopback();
        ZookeeperRegistryCenter registry = new ZookeeperRegistryCenter(new ZookeeperConfiguration(arguments[0], "bench"));
        registry.init();
        List<JobScheduleController> jobs = IntStream.range(0, Integer.parseInt(arguments[1]))
                .parallel()
                .mapToObj(index -> addPausedJob(registry, Integer.toString(index), arguments[2]))
                .toList();
        jobs.forEach(JobScheduleController::resumeJob);
        Arrivals.report(Integer.parseInt(arguments[3]));
    }

    /** Jobs that fired already would take the processors from the setting up of the others. */
    private static JobScheduleController addPausedJob(ZookeeperRegistryCenter registry, String name, String cron) {
        SimpleJob note = context -> Arrivals.note(name, Arrivals.UNKNOWN);
        new ScheduleJobBootstrap(registry, note, JobConfiguration.newBuilder(name, 1).cron(cron).build()).schedule();
        JobScheduleController job = JobRegistry.getInstance().getJobScheduleController(name);
        job.pauseJob();
        return job;
    }

    /** Elastic-Job names an instance by an address other than loopback, and the benchmark's network has none. */
    private static void useLoopback() throws ReflectiveOperationException {
        Field address = IpUtils.class.getDeclaredField("cachedIpAddress");
        address.setAccessible(true);
        address.set(null, "127.0.0.1");
    }
}
