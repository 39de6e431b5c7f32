//! SQLite's data folder on a disk that fills.

use std::path::Path;

use onbeat_model::{Action, AttemptId, GroupId, JobId, RunState};
use onbeat_records::RunRecord;
use onbeat_rig::Disk;
use onbeat_store::logs::{self, Lines};
use onbeat_store::{Store, audit, commit, history};

use crate::builders::{audit_entry, batch_of, run};
use crate::database::TestDatabase;
use crate::sql;

const GROUP: GroupId = GroupId(1);
const MIB: u64 = 1 << 20;

/// Only root on Linux can make a disk.
fn small_disk(database: &TestDatabase) -> Option<Disk> {
    let Ok(disk) = Disk::mount(database.folder()) else {
        eprintln!("NOT TESTED: a file system cannot be mounted");
        return None;
    };
    disk.resize(200).unwrap();
    Some(disk)
}

fn mebibytes(folder: &Path, file: &str) -> u64 {
    folder.join(file).metadata().unwrap().len() / MIB
}

fn ended_run(second: i64) -> RunRecord {
    run(JobId(1), GROUP, second, RunState::Succeeded)
}

/// Stores a run, and sends a log of 2 MiB in 32 lines for it.
async fn add_run_with_log(store: &Store, second: i64) -> AttemptId {
    let run = ended_run(second);
    let attempt = run.attempts[0].id;
    store.commit_batch(&batch_of(&[run])).await.unwrap();
    let lines = (1..=32).map(|line| (attempt, Lines::new(line, "x".repeat(65_535))));
    store.append_logs(GROUP, lines.collect()).await.unwrap();
    attempt
}

async fn purge(store: &Store, seconds: impl Iterator<Item = i64>) {
    for second in seconds {
        let runs = [ended_run(second).id];
        let db = store.write().await.unwrap();
        history::delete_some_logs(&db, &runs).await.unwrap();
        history::delete(&db, &runs).await.unwrap();
        commit(db).await.unwrap();
    }
}

#[tokio::test]
async fn a_filling_disk_warns_and_then_drops_logs_while_runs_are_still_stored() {
    let database = TestDatabase::empty_folder();
    let Some(_disk) = small_disk(&database) else {
        return;
    };
    let store = Store::open(&database.location()).await.unwrap();
    store.tend_disk().await.unwrap();
    let mut states = Vec::new();
    let mut last = AttemptId(0);
    for second in 0..120 {
        last = add_run_with_log(&store, second).await;
        let space = store.disk().unwrap();
        states.push((space.is_low, space.stores_logs));
    }
    states.dedup();
    assert_eq!(states, [(false, true), (true, true), (true, false)]);
    let log = logs::read(store.readers(), last, None, 1).await.unwrap();
    assert!(log.text.starts_with("[32 lines were not kept"));
}

#[tokio::test]
async fn a_disk_without_a_free_byte_still_takes_a_start_and_a_purge_and_then_runs() {
    let database = TestDatabase::empty_folder();
    let Some(disk) = small_disk(&database) else {
        return;
    };
    let store = Store::open(&database.location()).await.unwrap();
    store.tend_disk().await.unwrap();
    for second in 0..30 {
        add_run_with_log(&store, second).await;
    }
    store.close().await.unwrap();
    drop(store);
    disk.fill().unwrap();

    let store = Store::open(&database.location()).await.unwrap();
    let next = batch_of(&[ended_run(99)]);
    let refusal = store.commit_batch(&next).await.unwrap_err();
    assert!(refusal.to_string().contains("is full"), "{refusal}");
    let db = store.write().await.unwrap();
    let entry = audit_entry(0, Action::SignIn, "Ann");
    audit::add(&db, entry).await.unwrap();
    commit(db).await.unwrap();

    purge(&store, 0..30).await;
    store.tend_disk().await.unwrap();
    assert_eq!(mebibytes(database.folder(), "onbeat.db"), 0);
    store.commit_batch(&next).await.unwrap();

    disk.free().unwrap();
    store.tend_disk().await.unwrap();
    assert_eq!(mebibytes(database.folder(), "onbeat.reserve"), 64);
    assert!(!store.disk().unwrap().is_low);
}

#[tokio::test]
async fn a_new_database_and_one_of_format_1_give_space_back() {
    let of_format_1 = TestDatabase::empty_folder().at_format_1().await;
    for database in [TestDatabase::empty_folder(), of_format_1] {
        let store = Store::open(&database.location()).await.unwrap();
        for second in 0..12 {
            add_run_with_log(&store, second).await;
        }
        assert!(mebibytes(database.folder(), "onbeat.db") > 10);
        purge(&store, 0..11).await;
        store.tend_disk().await.unwrap();
        assert_eq!(mebibytes(database.folder(), "onbeat.db"), 2);
        assert_eq!(
            sql::rows(store.readers(), "PRAGMA integrity_check").await,
            ["ok"]
        );
    }
}

#[tokio::test]
async fn a_write_ahead_log_that_a_reader_has_let_grow_is_cut() {
    let database = TestDatabase::empty_folder();
    let store = Store::open(&database.location()).await.unwrap();
    let reader = store.read().await.unwrap();
    sql::count(&reader, "run").await;
    for second in 0..34 {
        add_run_with_log(&store, second).await;
    }
    store.tend_disk().await.unwrap();
    assert!(mebibytes(database.folder(), "onbeat.db-wal") > 64);

    commit(reader).await.unwrap();
    store.tend_disk().await.unwrap();
    assert_eq!(mebibytes(database.folder(), "onbeat.db-wal"), 0);
}
