//! What each read does when a row of a real database has been damaged.

use onbeat_model::*;
use onbeat_records::*;
use sea_orm::ConnectionTrait;
use tempfile::TempDir;

use crate::connection::{Pool, Strict};
use crate::error::{Result, StoreError};
use crate::open::Database;
use crate::store::Store;
use crate::stored::tests::examples::{self, at};
use crate::{
    accounts, alarms, audit, calendars, channels, edits, groups, jobs, partition_messages,
    run_lists, runs, schedules, servers, snapshot, tokens,
};

const ALL_GROUPS: GroupScope = GroupScope(None);

/// Holds the jobs 1 to 3 in the group 1, and the job 4 in the group 2. Job 2 names a calendar, and
/// job 3 is a child of job 1. Each job has an open run, whose id is 64 more than the job's.
struct Installation {
    store: Store,
    _folder: TempDir,
}

impl Installation {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let store = Store::open(&Database::Folder(folder.path().to_owned()))
            .await
            .unwrap();
        let db = &store.writers;
        for name in ["one", "two"] {
            let spec = GroupSpec {
                copy_logs: false,
                name: name.into(),
                title: String::new(),
                addresses: Vec::new(),
                scripts: false,
                tokenless: false,
                max_concurrent: None,
            };
            let mut group = GroupRecord::from_spec(spec, GroupId(0), "same token".into(), &[]);
            groups::insert(db, &mut group).await.unwrap();
        }
        for calendar in examples::calendars() {
            calendars::save(db, &calendar).await.unwrap();
        }
        let mut batch = Batch::default();
        for id in 1..=4 {
            let mut job = JobRecord::new(examples::jobs().remove(0), at(0));
            job.spec.name = format!("job {id}");
            job.spec.enabled = true;
            job.spec.schedule = Some(examples::schedules().remove(if id == 2 { 3 } else { 0 }));
            job.group = GroupId(if id == 4 { 2 } else { 1 });
            job.parents
                .extend((id == 3).then_some((JobId(1), Outcome::Success)));
            jobs::insert(db, &mut job).await.unwrap();
            batch.save_run(&mut open_run(&job));
            batch.save_cursor(job.id, Cursor::default());
        }
        batch.save_arrival(JobId(3), &examples::arrivals()[1]);
        batch.save_executor(GroupId(2), &executor().target.address, Some(executor()));
        store.commit_batch(&batch).await.unwrap();
        Self {
            store,
            _folder: folder,
        }
    }

    fn db(&self) -> &Pool {
        &self.store.writers
    }

    async fn update(&self, rest: &str) {
        let result = self
            .db()
            .execute_unprepared(&format!("UPDATE {rest}"))
            .await
            .unwrap();
        assert!(result.rows_affected() > 0, "{rest}");
    }

    /// Reads what a server reads when it starts.
    async fn start(&self) -> PartitionSnapshot {
        snapshot::shared(self.db()).await.unwrap();
        let epochs = Partitions::ALL.iter().map(|partition| (partition, 1));
        snapshot::of_partitions(self.db(), epochs.collect())
            .await
            .unwrap()
    }

    async fn edit(&self, job: i32) {
        let changed = ChangedIds {
            jobs: [JobId(job)].into(),
            ..ChangedIds::default()
        };
        edits::add(self.db(), &changed, at(0)).await.unwrap();
    }

    fn reported(&self) -> usize {
        self.store.meters().unreadable_rows()
    }
}

/// Gives the one piece of the edits after `seen`, and the number of the last.
async fn changes_since(db: &Pool, seen: i64) -> Result<(DefinitionChanges, i64)> {
    let mut unread = edits::since(db, seen).await?;
    Ok((unread.next_piece(db).await?, unread.latest))
}

/// Gives a run with two attempts. The second has an id that is 128 more than the job's.
fn open_run(job: &JobRecord) -> RunRecord {
    let id = i64::from(job.id.0) + 64;
    let mut second = AttemptRecord::new(AttemptId(id + 64), 1, 1, at(0));
    second.memory.unsaved = true;
    RunRecord {
        id: RunId(id),
        job: job.id,
        group: job.group,
        scheduled_at: at(0),
        segment: 0,
        idempotency_key: Some("key".into()),
        facts: examples::run_facts().remove(0),
        attempts: vec![AttemptRecord::new(AttemptId(id), 0, 1, at(0)), second],
        memory: RunMemory {
            is_new: true,
            ..RunMemory::default()
        },
    }
}

fn executor() -> ExecutorRecord {
    examples::executors().remove(0)
}

fn is_unreadable<T>(read: Result<T>) -> bool {
    matches!(read, Err(StoreError::Unreadable(_)))
}

fn ids<'a>(jobs: impl IntoIterator<Item = &'a JobRecord>) -> Vec<i32> {
    jobs.into_iter().map(|job| job.id.0).collect()
}

fn jobs_in(snapshot: &PartitionSnapshot) -> Vec<i32> {
    ids(snapshot.jobs.iter().map(Box::as_ref))
}

#[tokio::test]
async fn a_takeover_withholds_only_the_job_that_needs_an_unreadable_row() {
    for (damage, withheld) in [
        ("job SET spec = '{' WHERE id = 1", 1),
        ("job SET earlier_schedules = '[1]' WHERE id = 4", 4),
        ("calendar SET rules = '{}' WHERE name_key = 'office'", 2),
        ("executor_group SET addresses = '7' WHERE id = 2", 4),
        ("dependency SET outcome = 'sometimes'", 3),
        ("arrival SET facts = '{}'", 3),
        ("run SET facts = '{\"trigger\":\"moon\"}' WHERE id = 66", 2),
        ("run SET first_attempt = '{}' WHERE id = 65", 1),
        ("attempt SET facts = '' WHERE id = 132", 4),
        (
            "job_cursor SET next_at = 9000000000000000000 WHERE job_id = 1",
            1,
        ),
    ] {
        let installation = Installation::new().await;
        installation.update(damage).await;
        installation.start().await;
        let snapshot = installation.start().await;

        let others = Vec::from_iter((1..=4).filter(|job| *job != withheld));
        assert_eq!(jobs_in(&snapshot), others, "{damage}");
        let with_runs = Vec::from_iter(snapshot.open_runs.iter().map(|run| run.job.0));
        assert_eq!(with_runs, others, "{damage}");
        assert_eq!(installation.reported(), 1, "{damage}");
    }
}

#[tokio::test]
async fn a_child_still_waits_for_an_unreadable_parent() {
    let installation = Installation::new().await;
    installation.update("job SET spec = '{' WHERE id = 1").await;
    let snapshot = installation.start().await;
    assert_eq!(snapshot.jobs[1].parents, [(JobId(1), Outcome::Success)]);
}

#[tokio::test]
async fn a_withheld_job_reaches_the_engine_only_with_its_runs_at_the_next_takeover() {
    let installation = Installation::new().await;
    let db = installation.db();
    installation
        .update("run SET facts = '{' WHERE id = 65")
        .await;
    installation.start().await;
    installation
        .update("run SET facts = '{}' WHERE id = 65")
        .await;
    installation.edit(1).await;
    installation.edit(2).await;

    let (changes, last) = changes_since(db, 0).await.unwrap();
    assert_eq!((ids(&changes.jobs), last), (vec![2], 2));
    assert!(jobs::get_for_engine(db, JobId(1)).await.unwrap().is_none());

    assert_eq!(jobs_in(&installation.start().await), [1, 2, 3, 4]);
    assert!(jobs::get_for_engine(db, JobId(1)).await.unwrap().is_some());
}

#[tokio::test]
async fn a_job_never_reaches_an_engine_that_lacks_its_calendar() {
    let installation = Installation::new().await;
    let db = installation.db();
    installation
        .update("calendar SET rules = '{}' WHERE name_key = 'office'")
        .await;
    installation.start().await;
    calendars::save(db, &examples::calendars()[1])
        .await
        .unwrap();

    let epochs = vec![(Partition::of(2), 2)];
    assert!(
        snapshot::of_partitions(db, epochs)
            .await
            .unwrap()
            .jobs
            .is_empty()
    );

    let mut job = jobs::get(db, JobId(1)).await.unwrap().unwrap();
    job.spec.schedule = examples::schedules().pop();
    jobs::update(db, &job).await.unwrap();
    installation.edit(1).await;
    assert!(matches!(
        changes_since(db, 0).await,
        Err(StoreError::EditsUnreadable)
    ));
}

#[tokio::test]
async fn an_edit_that_cannot_be_read_calls_for_a_new_snapshot_and_blocks_no_later_edit() {
    for damage in ["edit SET changes = '['", "job SET spec = '[' WHERE id = 1"] {
        let installation = Installation::new().await;
        let db = installation.db();
        installation.start().await;
        installation.edit(1).await;
        installation.update(damage).await;
        assert!(matches!(
            changes_since(db, 0).await,
            Err(StoreError::EditsUnreadable)
        ));

        let seen = edits::version(db).await.unwrap();
        installation.start().await;
        installation.edit(2).await;
        assert_eq!(ids(&changes_since(db, seen).await.unwrap().0.jobs), [2]);
    }
}

#[tokio::test]
async fn an_unknown_message_blocks_no_other_and_is_delivered_once_repaired() {
    let installation = Installation::new().await;
    let mut batch = Batch::default();
    for message in examples::partition_messages() {
        batch.sent_messages.push((Partition::of(5), message));
    }
    installation.store.commit_batch(&batch).await.unwrap();
    let waiting = async || {
        let messages = partition_messages::waiting_for(installation.db(), Partitions::ALL).await;
        Vec::from_iter(messages.unwrap().iter().map(|message| message.id))
    };

    installation
        .update(
            "partition_message SET facts = replace(facts, 'parent_ended', 'unknown') WHERE id = 1",
        )
        .await;
    assert_eq!(waiting().await, [2, 3]);
    installation
        .update("partition_message SET facts = replace(facts, 'unknown', 'parent_ended')")
        .await;
    assert_eq!(waiting().await, [1, 2, 3]);
    assert_eq!(installation.reported(), 1);
}

#[tokio::test]
async fn a_page_of_jobs_or_runs_is_filled_past_unreadable_rows() {
    let installation = Installation::new().await;
    let db = installation.db();
    installation.update("job SET spec = '{' WHERE id < 3").await;
    installation
        .update("run SET facts = '{' WHERE id > 66")
        .await;

    for (limit, expected) in [(1, vec![3]), (2, vec![3, 4]), (3, vec![3, 4])] {
        let page = crate::job_lists::list(db, &ALL_GROUPS, &JobFilter::default(), limit)
            .await
            .unwrap();
        assert_eq!(ids(&page), expected);
    }
    let page = run_lists::list(db, &run_lists::Filter::default(), 2)
        .await
        .unwrap();
    assert_eq!(Vec::from_iter(page.iter().map(|run| run.id.0)), [66, 65]);
    let mut scheduled = Vec::new();
    schedules::visit_started(db, &ALL_GROUPS, |job| scheduled.push(job.id.0))
        .await
        .unwrap();
    assert_eq!(scheduled, [3, 4]);
}

#[tokio::test]
async fn a_page_of_alarms_or_audit_entries_is_filled_past_unreadable_rows() {
    let installation = Installation::new().await;
    let db = installation.db();
    let mut batch = Batch::default();
    for alarm in examples::alarms() {
        batch.save_alarm(&alarm);
        batch.audit(AuditEntry::new(
            at(0),
            "ada",
            Door::Rest,
            [127, 0, 0, 1].into(),
            Action::DismissAlarm,
            "alarm",
        ));
    }
    installation.store.commit_batch(&batch).await.unwrap();
    installation
        .update("alarm SET facts = '{}', ended_at = NULL WHERE id = 3")
        .await;
    installation
        .update("audit SET action = 'unknown' WHERE id = 2")
        .await;

    let page = alarms::list(db, &ALL_GROUPS, &AlarmFilter::default(), 1)
        .await
        .unwrap();
    assert_eq!(page[0].id, AlarmId(1));
    assert!(is_unreadable(alarms::get(db, AlarmId(3)).await));
    assert_eq!(installation.start().await.open_alarms.len(), 1);
    let page = audit::list(db, None, &AuditFilter::default(), (None, None), 1)
        .await
        .unwrap();
    assert_eq!(page[0].id, 1);
}

#[tokio::test]
async fn reads_whose_callers_would_take_a_skipped_row_for_absent_fail() {
    let installation = Installation::new().await;
    let db = installation.db();
    installation
        .update("job SET spec = '\"hunter2\"' WHERE id = 2")
        .await;
    installation
        .update("run SET facts = '{' WHERE id = 65")
        .await;

    let error = jobs::get(db, JobId(2)).await.unwrap_err().to_string();
    assert!(
        error.starts_with("the row of the table job with id = 2 cannot be read: spec "),
        "{error}"
    );
    assert!(!error.contains("hunter2"));
    assert!(is_unreadable(jobs::among(db, &ALL_GROUPS).await));
    assert!(is_unreadable(
        jobs::named(db, GroupId(1), &["job 2".into()]).await
    ));
    assert!(is_unreadable(
        jobs::with_calendar(db, "Office", JobId(0)).await
    ));
    assert!(is_unreadable(
        jobs::get_many(db, vec![JobId(1), JobId(2)]).await
    ));
    assert!(is_unreadable(
        crate::job_lists::list(&Strict(db), &ALL_GROUPS, &JobFilter::default(), 9).await
    ));
    assert!(is_unreadable(runs::get(db, RunId(65)).await));
    let first_attempt_only = "DELETE FROM attempt WHERE run_id = 65";
    db.execute_unprepared(first_attempt_only).await.unwrap();
    assert!(is_unreadable(
        runs::with_one_attempt(db, &[RunId(65)]).await
    ));

    let other_group = GroupScope(Some(vec![GroupId(2)]));
    assert_eq!(ids(&jobs::among(db, &other_group).await.unwrap()), [4]);
}

#[tokio::test]
async fn an_unreadable_calendar_or_channel_is_left_out_of_its_list_but_is_not_absent() {
    let installation = Installation::new().await;
    let db = installation.db();
    for channel in examples::channels() {
        channels::save(db, &channel).await.unwrap();
    }
    installation
        .update("channel SET settings = '{}' WHERE name_key = 'mail'")
        .await;
    installation
        .update("calendar SET rules = '{}' WHERE name_key = 'never'")
        .await;

    assert_eq!(channels::all(db).await.unwrap().len(), 1);
    assert_eq!(calendars::all(db).await.unwrap().len(), 1);
    assert!(is_unreadable(channels::get(db, "Mail").await));
    assert!(is_unreadable(calendars::all(&Strict(db)).await));
    let error = calendars::get(db, "Never").await.unwrap_err().to_string();
    assert_eq!(
        error,
        "the row of the table calendar with name_key = 'never' cannot be read: rules lacks the field name"
    );
}

#[tokio::test]
async fn unreadable_rights_give_no_access_and_their_account_still_counts() {
    let installation = Installation::new().await;
    let db = installation.db();
    assert!(!accounts::any(db).await.unwrap());
    let mut account = AccountRecord::administrator("ada", String::new());
    accounts::insert(db, &mut account).await.unwrap();
    let mut token = TokenRecord {
        id: TokenId(0),
        owner: account.id,
        name: "ci".into(),
        scope: Scope::Full,
        groups: Some(vec![GroupId(1)]),
        created_at: at(0),
        expires_at: at(1),
    };
    tokens::insert(db, &mut token, "value").await.unwrap();
    installation
        .update("account SET grants = '{\"1\":{\"role\":\"owner\",\"scripts\":true}}'")
        .await;
    installation.update("api_token SET limited_to = ''").await;

    assert!(accounts::all(db).await.unwrap().is_empty());
    assert!(accounts::any(db).await.unwrap());
    assert!(is_unreadable(accounts::by_name(db, "ada").await));
    assert!(is_unreadable(accounts::get(db, account.id).await));
    assert!(is_unreadable(
        tokens::with_owners(db, vec!["value".into()]).await
    ));
    assert!(tokens::of(db, account.id).await.unwrap().is_empty());
}

#[tokio::test]
async fn an_unreadable_group_keeps_its_executors_and_its_token_stays_shared() {
    let installation = Installation::new().await;
    installation
        .update("executor_group SET addresses = '7' WHERE id = 2")
        .await;
    assert!(is_unreadable(
        groups::by_token(installation.db(), "same token", at(0)).await
    ));
    // The engine deletes the executors that it is given without their group.
    assert!(installation.start().await.executors.is_empty());
}

#[tokio::test]
async fn an_unreadable_executor_counts_as_drained_and_no_batch_replaces_its_row() {
    let installation = Installation::new().await;
    let address = executor().target.address;
    installation.update("executor SET facts = '{}'").await;
    let snapshot = installation.start().await;
    assert!(snapshot.executors[0].1.drained);

    for change in [Some(executor()), None] {
        let mut batch = Batch::default();
        batch.save_executor(GroupId(2), &address, change);
        installation.store.commit_batch(&batch).await.unwrap();
        assert!(is_unreadable(
            groups::executor(installation.db(), GroupId(2), &address).await
        ));
    }
}

#[tokio::test]
async fn an_unreadable_member_is_still_a_member_with_its_lease() {
    let installation = Installation::new().await;
    let db = installation.db();
    let id = servers::insert(db, &examples::contact(), at(3000))
        .await
        .unwrap();
    installation
        .update("cluster_member SET state = 'dozing', contact = '', health = '[]'")
        .await;

    let members = servers::all(db).await.unwrap();
    assert_eq!((members[0].id, members[0].expires_at), (id, at(3000)));
    assert_eq!(installation.reported(), 1);
}
