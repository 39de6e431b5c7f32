import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Passes the starts of handlers on to the benchmark. A handler only reads the clock, and wakes no other thread. */
final class Arrivals {
    /** Stands for the due time of a run whose scheduler does not tell it. */
    static final long UNKNOWN = 0;

    private static final long REPORT_INTERVAL_MILLIS = 10;
    private static final Queue<Arrival> waiting = new ConcurrentLinkedQueue<>();

    private record Arrival(long job, long dueMillis, Instant started) {}

    static void note(String job, long dueMillis) {
        Instant started = Instant.now();
        waiting.add(new Arrival(Long.parseLong(job), dueMillis, started));
    }

    /** Sends three big-endian longs for each run, and ends the process when the benchmark has gone. */
    static void report(int port) throws InterruptedException {
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            socket.setTcpNoDelay(true);
            DataOutputStream out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream()));
            while (true) {
                for (Arrival arrival = waiting.poll(); arrival != null; arrival = waiting.poll()) {
                    out.writeLong(arrival.job());
                    out.writeLong(arrival.dueMillis());
                    out.writeLong(ChronoUnit.MICROS.between(Instant.EPOCH, arrival.started()));
                }
                out.flush();
                Thread.sleep(REPORT_INTERVAL_MILLIS);
            }
        } catch (IOException error) {
            error.printStackTrace();
            System.exit(1);
        }
    }
}
