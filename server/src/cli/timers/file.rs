//! `onbeat timers set --file`: sets a timer for each line of JSON, in batches.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, bail};
use chrono::Utc;
use onbeat_model::{IfExists, Job, TimerBatch, TimerDraft};
use onbeat_protocol::link::MAX_BATCH;
use serde::de::IgnoredAny;

use crate::cli::client::Client;
use crate::cli::{input, wording};
use crate::rest::MAX_BODY;

/// A batch leaves room in its request for the object around it.
const MAX_BATCH_BYTES: usize = MAX_BODY - 64;
/// The check of a file stops at this many faulty lines.
const MAX_ERRORS: usize = 20;

/// The flags that apply to every line.
pub struct Flags {
    /// The zone for a line that names none.
    pub zone: Option<String>,
    pub keep: bool,
}

/// Checks the whole file before it sends any of it, and returns how many timers it has.
pub async fn set_all(
    client: &Client,
    job: &Job,
    path: &Path,
    flags: &Flags,
) -> anyhow::Result<usize> {
    let text = input::read(path)?;
    let name = input::display_name(path);
    check(&name, &text, flags)?;

    // The lines are read a second time, since drafts take several times the memory of their text.
    let mut lines = lines(&text).peekable();
    let mut count = 0;
    while let Some(&(first_line, _)) = lines.peek() {
        let mut batch = TimerBatch::default();
        let mut bytes = 0;
        while let Some((_, line)) = lines.peek()
            && batch.items.len() < MAX_BATCH
        {
            let draft = read_line(line, flags)?;
            bytes += serde_json::to_vec(&draft)?.len() + ",".len();
            if bytes > MAX_BATCH_BYTES && !batch.items.is_empty() {
                break;
            }
            batch.items.push(draft);
            lines.next();
        }
        send(client, job, &batch).await.with_context(|| {
            format!(
                "Stopped at line {first_line} of {name}, after setting {}",
                wording::count(count, "timer")
            )
        })?;
        count += batch.items.len();
    }
    Ok(count)
}

/// Whether sending the draft twice is the same as sending it once. A delay gives another time with each try, and so could
/// set a timer again that has fired meanwhile.
pub fn is_repeatable(draft: &TimerDraft) -> bool {
    draft.delay.is_none() || draft.if_exists == IfExists::Keep
}

async fn send(client: &Client, job: &Job, batch: &TimerBatch) -> anyhow::Result<IgnoredAny> {
    let path = format!("/jobs/{}/timers", job.id);
    if batch.items.iter().all(is_repeatable) {
        client.post(&path, batch).await
    } else {
        client.post_once(&path, batch, "onbeat timers get").await
    }
}

fn check(name: &str, text: &str, flags: &Flags) -> anyhow::Result<()> {
    let now = Utc::now();
    let mut line_of_key = HashMap::new();
    let mut error_in = |number: usize, line: &str| {
        let spec = match read_line(line, flags).map(|draft| draft.validate(now)) {
            Ok(Ok(spec)) => spec,
            Ok(Err(errors)) => {
                return Some(Vec::from_iter(errors.iter().map(ToString::to_string)).join(" "));
            }
            Err(error) => {
                let reason = error
                    .to_string()
                    .replace(" at line 1 column ", " at column ");
                return Some(format!("This is not a timer in JSON: {reason}."));
            }
        };
        let earlier = line_of_key.insert(spec.key, number)?;
        Some(format!("key: Line {earlier} has this key too."))
    };
    let errors = lines(text).filter_map(|(number, line)| {
        Some(format!("{name}:{number}: {}\n", error_in(number, line)?))
    });
    let report: String = errors.take(MAX_ERRORS).collect();
    if !report.is_empty() {
        bail!("{report}No timer was set.");
    }
    Ok(())
}

/// The lines that are not blank, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty())
}

fn read_line(line: &str, flags: &Flags) -> serde_json::Result<TimerDraft> {
    let mut draft: TimerDraft = serde_json::from_str(line)?;
    draft.zone = draft.zone.or_else(|| flags.zone.clone());
    if flags.keep {
        draft.if_exists = IfExists::Keep;
    }
    Ok(draft)
}
