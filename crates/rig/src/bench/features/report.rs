//! Prints the timings, and then those that most need attention.

use std::time::Duration;

use super::{DATABASES, SIZES, Timing};

const WORST_ROWS: usize = 20;
/// The growth of a shorter time is mostly noise.
const MIN_GROWN_TIME: Duration = Duration::from_millis(5);

struct Row {
    name: String,
    /// For each database, the time at each size.
    times: Vec<Duration>,
}

/// There is a column for each size on each database, and all have the same rows.
pub fn print(columns: &[Vec<Timing>]) {
    let row = |(index, timing): (usize, &Timing)| Row {
        name: format!("{} | {}", timing.feature, timing.interface),
        times: columns.iter().map(|column| column[index].time).collect(),
    };
    let mut rows: Vec<_> = columns[0].iter().enumerate().map(row).collect();
    print_table(&rows);

    println!("\n### The slowest\n");
    rows.sort_by_key(|row| row.times.iter().max().copied());
    print_table(rows.iter().rev().take(WORST_ROWS));

    println!("\n### Those that grow most with size\n");
    rows.retain(|row| row.times.iter().any(|time| *time >= MIN_GROWN_TIME));
    rows.sort_by(|a, b| b.growth().total_cmp(&a.growth()));
    print_table(rows.iter().take(WORST_ROWS));
}

fn print_table<'a>(rows: impl IntoIterator<Item = &'a Row>) {
    let headings = DATABASES.map(|database| SIZES.map(|jobs| format!("{jobs} jobs, {database}")));
    let headings = headings.as_flattened();
    println!(
        "| Feature | Interface | {} | Growth |",
        headings.join(" | ")
    );
    println!("|---|---|{}---|", "---|".repeat(headings.len()));
    for row in rows {
        let millis = |time: &Duration| format!("{:.1} ms", time.as_secs_f64() * 1000.0);
        let times = Vec::from_iter(row.times.iter().map(millis));
        println!(
            "| {} | {} | {:.1} |",
            row.name,
            times.join(" | "),
            row.growth()
        );
    }
}

impl Row {
    /// How many times as long the larger size takes, on the database where that is most.
    fn growth(&self) -> f64 {
        let on_each = self.times.chunks(SIZES.len());
        on_each
            .map(|times| times[1].div_duration_f64(times[0]))
            .fold(0.0, f64::max)
    }
}
