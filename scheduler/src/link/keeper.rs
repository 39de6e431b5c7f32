//! Stores a link's logs and results in their order, and acknowledges each afterwards.

use std::sync::Arc;

use onbeat_model::{AttemptId, Refusal};
use onbeat_protocol::link::{FromServer, LOG_WINDOW};
use tokio::sync::mpsc;

use super::connection::Connection;
use crate::Scheduler;
use crate::engine::Report;
use crate::store::logs::Lines;
use crate::store::{self, logs};

pub(super) enum Entry {
    Log(AttemptId, Lines),
    Result(Report),
}

/// If something cannot be stored, the link closes. The executor sends it all again on the next.
pub(super) async fn run(
    scheduler: Scheduler,
    connection: Arc<Connection>,
    mut entries: mpsc::Receiver<Entry>,
) {
    while let Some(first) = entries.recv().await {
        let (mut lines, mut results, mut size) = (Vec::new(), Vec::new(), 0);
        // The size is bounded, as the engine's commits wait behind this one.
        for entry in std::iter::once(first).chain(std::iter::from_fn(|| entries.try_recv().ok())) {
            match entry {
                Entry::Log(attempt, more) => {
                    size += more.text.len();
                    lines.push((attempt, more));
                }
                Entry::Result(report) => results.push(report),
            }
            if size >= LOG_WINDOW / 2 {
                break;
            }
        }

        if keep_logs(&scheduler, &connection, lines).await.is_err()
            || keep_results(&scheduler, &connection, results).await.is_err()
        {
            break;
        }
    }
    connection.close();
    scheduler.links().forget(&connection);
    scheduler
        .engine()
        .mention(move |engine| engine.link_closed(connection.group, &connection.address, connection.number))
        .await;
}

async fn keep_logs(
    scheduler: &Scheduler,
    connection: &Connection,
    lines: Vec<(AttemptId, Lines)>,
) -> Result<(), Refusal> {
    if lines.is_empty() {
        return Ok(());
    }
    let receipts: Vec<_> = lines
        .iter()
        .map(|(attempt, lines)| FromServer::LogStored { attempt: attempt.0, line: lines.next })
        .collect();
    let db = scheduler.store().write().await?;
    logs::append(&db, connection.group, lines).await?;
    store::commit(db).await?;
    receipts.into_iter().for_each(|receipt| connection.send(receipt));
    Ok(())
}

async fn keep_results(
    scheduler: &Scheduler,
    connection: &Arc<Connection>,
    results: Vec<Report>,
) -> Result<(), Refusal> {
    if results.is_empty() {
        return Ok(());
    }
    let (group, link) = (connection.group, connection.clone());
    // A result counts towards the executor's capacity until its receipt, which must therefore leave
    // ahead of the run that takes its place.
    let receipt = move |attempt: AttemptId| link.send(FromServer::ResultStored { attempt: attempt.0 });
    scheduler.take_results(results, move |other| other == group, receipt).await
}
