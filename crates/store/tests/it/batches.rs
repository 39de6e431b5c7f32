//! Committing the engine's batches. Rollups, alarms and permits have files of their own.

use onbeat_model::{Action, AuditFilter, GroupId, JobId, RunId, RunState, ServerId, Trigger};
use onbeat_records::{Batch, Cursor, LogKey, Partition, PartitionMessage, Partitions, Phase};
use onbeat_rig::Proxy;
use onbeat_store::{
    Database, Pool, Store, StoreError, audit, groups, partition_messages, rollups, runs, snapshot,
};

use crate::builders::{
    ALL_GROUPS, AWKWARD_TEXT, MANY, add_retry, arrival, assert_same, at, audit_entry, batch_of,
    cursor, epochs, executor, numbered, run, run_ids, save_executor, save_whole_run, streak,
    success, take,
};
use crate::database::{TestStore, is_on_sqlite};
use crate::sql;

const JOB: JobId = JobId(1);
const GROUP: GroupId = GroupId(1);

#[tokio::test]
async fn a_run_is_read_back_with_all_its_attempts() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut stored = run(JOB, GROUP, 0, RunState::Failed);
    stored.segment = 3;
    stored.idempotency_key = Some(AWKWARD_TEXT.to_owned());
    stored.facts.params = format!("{AWKWARD_TEXT}\0");
    stored.attempts[0].message = format!("\0{AWKWARD_TEXT}");
    add_retry(&mut stored);
    add_retry(&mut stored);
    store.add_runs(std::slice::from_ref(&stored)).await;
    assert_same(&runs::get(db, stored.id).await.unwrap().unwrap(), &stored);
}

#[tokio::test]
async fn a_later_batch_replaces_a_run_and_its_attempts() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut stored = run(JOB, GROUP, 0, RunState::Failed);
    add_retry(&mut stored);
    store.add_runs(std::slice::from_ref(&stored)).await;
    assert_eq!(
        runs::count(db, &ALL_GROUPS, RunState::Queued)
            .await
            .unwrap(),
        1
    );

    stored.facts.halted = true;
    stored.attempts[0].message = "late words".to_owned();
    stored.attempts[1].phase = Phase::Ended(RunState::Cancelled);
    stored.attempts[1].ended_at = Some(at(20));
    let mut batch = Batch::default();
    save_whole_run(&mut batch, stored.clone());
    store.commit_batch(&batch).await.unwrap();
    assert_same(&runs::get(db, stored.id).await.unwrap().unwrap(), &stored);
    let columns = sql::rows(db, "SELECT state, ended_at FROM run").await;
    assert_eq!(
        columns,
        [format!("cancelled {}", at(20).timestamp_millis())]
    );
}

#[tokio::test]
async fn a_run_that_reopens_loses_its_end() {
    let store = TestStore::open().await;
    let db = store.db();
    store.add_runs(&[run(JOB, GROUP, 0, RunState::Lost)]).await;
    let mut batch = Batch::default();
    save_whole_run(&mut batch, run(JOB, GROUP, 0, RunState::Running));
    store.commit_batch(&batch).await.unwrap();
    assert_eq!(
        sql::rows(db, "SELECT state, ended_at FROM run").await,
        ["running null"]
    );
}

#[tokio::test]
async fn a_withdrawn_run_frees_its_scheduled_time_within_the_same_batch() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut withdrawn = run(JOB, GROUP, 0, RunState::Queued);
    add_retry(&mut withdrawn);
    store.add_runs(std::slice::from_ref(&withdrawn)).await;

    let mut replacement = run(JOB, GROUP, 1, RunState::Queued);
    replacement.scheduled_at = withdrawn.scheduled_at;
    let mut batch = batch_of(std::slice::from_ref(&replacement));
    batch.delete_run(&withdrawn);
    store.commit_batch(&batch).await.unwrap();
    let found = runs::get_many(db, &[withdrawn.id, replacement.id])
        .await
        .unwrap();
    assert_eq!(run_ids(&found), [replacement.id]);
    assert_eq!(sql::count(db, "attempt").await, 0);
}

#[tokio::test]
async fn a_second_firing_for_one_time_fails_its_whole_batch() {
    let store = TestStore::open().await;
    let db = store.db();
    let first = run(JOB, GROUP, 0, RunState::Queued);
    store.add_runs(std::slice::from_ref(&first)).await;
    let mut second = run(JOB, GROUP, 2, RunState::Queued);
    second.scheduled_at = first.scheduled_at;
    let batch = batch_of(&[run(JobId(2), GROUP, 1, RunState::Queued), second]);
    let outcome = store.commit_batch(&batch).await;
    assert!(
        matches!(&outcome, Err(StoreError::Refused { jobs, .. }) if *jobs == [JOB]),
        "{outcome:?}"
    );
    assert_eq!(sql::count(db, "run").await, 1);
}

#[tokio::test]
async fn other_jobs_and_manual_runs_may_share_a_scheduled_time() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut stored = vec![
        run(JOB, GROUP, 0, RunState::Queued),
        run(JobId(2), GROUP, 0, RunState::Queued),
    ];
    for second in [1, 2] {
        let mut manual = run(JOB, GROUP, second, RunState::Queued);
        manual.facts.trigger = Trigger::Manual;
        manual.scheduled_at = at(0);
        stored.push(manual);
    }
    store.add_runs(&stored).await;
    assert_eq!(sql::count(db, "run").await, 4);
}

#[tokio::test]
async fn a_batch_writes_and_deletes_more_runs_than_fit_in_one_statement() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut stored =
        Vec::from_iter((0..MANY as i64).map(|second| run(JOB, GROUP, second, RunState::Failed)));
    stored.iter_mut().for_each(|run| _ = add_retry(run));
    // A column that is null in all rows of a statement is left out, so this key changes the second statement's form.
    stored[300].idempotency_key = Some("key".to_owned());
    store.add_runs(&stored).await;
    assert_same(
        &runs::get_many(db, &run_ids(&stored)).await.unwrap(),
        &stored,
    );
    let retries = Vec::from_iter(stored.iter().map(|run| run.attempts[1].id));
    assert_eq!(
        run_ids(&runs::of_attempts(db, &retries).await.unwrap()),
        run_ids(&stored)
    );

    let mut batch = Batch::default();
    stored.iter().for_each(|run| batch.delete_run(run));
    store.commit_batch(&batch).await.unwrap();
    assert_eq!(sql::count(db, "run").await, 0);
    assert_eq!(sql::count(db, "attempt").await, 0);
}

#[tokio::test]
async fn a_batch_writes_more_text_than_fits_in_one_statement() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut stored = Vec::from_iter((0..5).map(|second| run(JOB, GROUP, second, RunState::Queued)));
    for run in &mut stored {
        run.facts.params = "🎉".repeat(1 << 18);
    }
    store.add_runs(&stored).await;
    let found = runs::get_many(db, &run_ids(&stored)).await.unwrap();
    let is_whole = Vec::from_iter(
        found
            .iter()
            .map(|run| run.facts.params == stored[0].facts.params),
    );
    assert_eq!(is_whole, [true; 5]);
}

#[tokio::test]
async fn a_cursor_is_replaced_whole() {
    let store = TestStore::open().await;
    let db = store.db();
    let full = Cursor {
        revision: 1,
        last: Some(at(1)),
        next: Some(at(2)),
        zone_offset: Some(-7 * 3600),
        healthy_at: Some(at(3)),
    };
    for cursor in [full, cursor(2, 60), Cursor::default()] {
        let mut batch = Batch::default();
        batch.save_cursor(JOB, cursor);
        store.commit_batch(&batch).await.unwrap();
        let snapshot = snapshot::of_partitions(db, epochs(Partitions::only(JOB)))
            .await
            .unwrap();
        assert_eq!(snapshot.cursors, [(JOB, cursor)]);
    }
}

#[tokio::test]
async fn arrivals_are_saved_replaced_and_deleted_for_each_child() {
    let store = TestStore::open().await;
    let db = store.db();
    let other_child = JobId(2);
    let mut changed = arrival(RunId(10));
    let mut batch = Batch::default();
    batch.save_arrival(JOB, &changed);
    batch.save_arrival(JOB, &arrival(RunId(20)));
    batch.save_arrival(other_child, &arrival(RunId(20)));
    store.commit_batch(&batch).await.unwrap();

    changed.met = false;
    let mut batch = Batch::default();
    batch.save_arrival(JOB, &changed);
    batch.delete_arrival(JOB, RunId(20));
    store.commit_batch(&batch).await.unwrap();
    let snapshot = snapshot::of_partitions(db, epochs(Partitions::ALL))
        .await
        .unwrap();
    assert_eq!(
        snapshot.arrivals,
        [(JOB, changed), (other_child, arrival(RunId(20)))]
    );
}

#[tokio::test]
async fn executors_whose_addresses_differ_in_case_are_saved_replaced_and_deleted_apart() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut lower = executor("http://127.0.0.1:1/a/");
    let upper = executor("http://127.0.0.1:1/A/");
    let mut batch = Batch::default();
    save_executor(&mut batch, GROUP, &lower);
    save_executor(&mut batch, GROUP, &upper);
    save_executor(&mut batch, GroupId(2), &upper);
    store.commit_batch(&batch).await.unwrap();
    let listed = groups::executors(db, Some(GROUP)).await.unwrap();
    let addresses = Vec::from_iter(listed.iter().map(|(_, executor)| &executor.target.address));
    assert_eq!(addresses, [&upper.target.address, &lower.target.address]);

    lower.drained = true;
    let mut batch = Batch::default();
    save_executor(&mut batch, GROUP, &lower);
    batch.save_executor(GROUP, &upper.target.address, None);
    store.commit_batch(&batch).await.unwrap();
    assert!(
        groups::executor(db, GROUP, &lower.target.address)
            .await
            .unwrap()
            .unwrap()
            .drained
    );
    assert!(
        groups::executor(db, GROUP, &upper.target.address)
            .await
            .unwrap()
            .is_none()
    );
    assert_eq!(groups::executors(db, None).await.unwrap().len(), 2);
}

#[tokio::test]
async fn streaks_are_saved_replaced_and_ended() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut batch = Batch::default();
    batch.save_streak(JOB, Some(streak(1, 10)));
    batch.save_streak(JobId(2), Some(streak(1, 10)));
    store.commit_batch(&batch).await.unwrap();
    batch.save_streak(JOB, Some(streak(2, 20)));
    batch.save_streak(JobId(2), None);
    store.commit_batch(&batch).await.unwrap();
    assert_same(
        &rollups::streaks(db, None).await.unwrap(),
        &vec![(JOB, streak(2, 20))],
    );
}

#[tokio::test]
async fn a_batch_stores_its_audit_entries() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut batch = Batch::default();
    batch.audit(audit_entry(0, Action::TriggerJob, "billing/report"));
    store.commit_batch(&batch).await.unwrap();
    let events = audit::list(db, None, &AuditFilter::default(), (None, None), 10)
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| event.action)),
        [Action::TriggerJob]
    );
}

#[tokio::test]
async fn a_message_waits_for_its_partition_until_a_batch_has_handled_it() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut batch = Batch::default();
    for (partition, group) in [(3, 30), (4, 40), (3, 31)] {
        let message = PartitionMessage::Witness {
            group: GroupId(group),
            executor: executor("http://127.0.0.1:1/").target.address,
            log: LogKey {
                attempt: onbeat_model::AttemptId(1),
                time: at(0),
            },
        };
        batch
            .sent_messages
            .push((Partition::of(partition), message));
    }
    store.commit_batch(&batch).await.unwrap();
    let waiting = partition_messages::waiting_for(db, numbered(&[3]))
        .await
        .unwrap();
    assert_eq!(waiting.len(), 2);
    assert!(matches!(
        waiting[0].message,
        PartitionMessage::Witness {
            group: GroupId(30),
            ..
        }
    ));

    let handled_messages = vec![waiting[0].id];
    store
        .commit_batch(&Batch {
            handled_messages,
            ..Batch::default()
        })
        .await
        .unwrap();
    let left = partition_messages::waiting_for(db, Partitions::ALL)
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(left.iter().map(|message| message.to.number())),
        [4, 3]
    );
}

#[tokio::test]
async fn ended_runs_are_counted_in_the_meters_once_their_batch_is_committed() {
    let store = TestStore::open().await;
    let ended = vec![success(GROUP, 5, 100)];
    store
        .commit_batch(&Batch {
            ended,
            ..Batch::default()
        })
        .await
        .unwrap();
    assert_eq!(store.meters().of(GROUP).last_success, Some(at(5)));
}

/// A batch that would count its run twice if it were written twice.
async fn counting_batch(store: &Store) -> Batch {
    let mut batch = Batch::default();
    batch.count(at(0), GROUP, RunState::Succeeded, 1);
    batch.fence = take(store, ServerId(1), numbered(&[1, 2])).await;
    batch
}

async fn counted(db: &Pool) -> u64 {
    let totals = rollups::totals(db, &ALL_GROUPS, at(0), at(0))
        .await
        .unwrap();
    totals.iter().map(|(_, _, runs)| runs).sum()
}

#[tokio::test]
async fn a_batch_that_is_committed_again_is_written_once() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut batch = counting_batch(&store).await;
    store.commit_batch(&batch).await.unwrap();
    store.commit_batch(&batch).await.unwrap();
    assert_eq!(counted(db).await, 1);
    batch.fence.number += 1;
    store.commit_batch(&batch).await.unwrap();
    assert_eq!(counted(db).await, 2);
}

#[tokio::test]
async fn a_batch_whose_reply_is_lost_is_written_once() {
    if is_on_sqlite() {
        return;
    }
    let store = TestStore::open().await;
    let batch = counting_batch(&store).await;
    let mut url = store.database.url();
    let proxy = Proxy::to(vec![url.port().unwrap()]).await.unwrap();
    url.set_port(Some(proxy.port)).unwrap();
    let proxied = Store::open(&Database::Url(url.as_str().parse().unwrap()))
        .await
        .unwrap();

    let lose_the_reply = async { proxy.catch_commit().await.unwrap().lose_the_reply() };
    let ((), outcome) = tokio::join!(biased; lose_the_reply, proxied.commit_batch(&batch));
    outcome.unwrap();
    assert_eq!(proxied.meters().failed_commits.get(), 1);
    assert_eq!(counted(store.db()).await, 1);
}

#[tokio::test]
async fn a_batch_is_fenced_once_any_of_its_partitions_has_been_taken_over() {
    let store = TestStore::open().await;
    let db = store.db();
    let batch = counting_batch(&store).await;
    take(&store, ServerId(2), numbered(&[2])).await;
    let outcome = store.commit_batch(&batch).await;
    assert!(matches!(outcome, Err(StoreError::Fenced)), "{outcome:?}");
    assert_eq!(counted(db).await, 0);
}

#[tokio::test]
async fn a_batch_is_fenced_by_a_takeover_that_evens_out_its_epochs() {
    let store = TestStore::open().await;
    take(&store, ServerId(1), numbered(&[1])).await;
    let mut batch = counting_batch(&store).await;
    store.commit_batch(&batch).await.unwrap();
    take(&store, ServerId(2), numbered(&[2])).await;
    batch.fence.number = 2;
    let outcome = store.commit_batch(&batch).await;
    assert!(matches!(outcome, Err(StoreError::Fenced)), "{outcome:?}");
}

#[tokio::test]
async fn a_new_holder_may_use_the_batch_numbers_of_the_holder_before() {
    let store = TestStore::open().await;
    let db = store.db();
    for _ in 0..2 {
        store
            .commit_batch(&counting_batch(&store).await)
            .await
            .unwrap();
    }
    assert_eq!(counted(db).await, 2);
}
