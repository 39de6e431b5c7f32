//! The store in memory, on which the engine's tests rely, must behave like the real one. Both get the same writes here.

use std::collections::BTreeMap;

use onbeat_model::RunState::Succeeded;
use onbeat_model::{CalendarDraft, DrainEnd, GroupId, JobId, RunId, RunState, ServerId, Time};
use onbeat_records::{
    Batch, ExecutorRecord, Fence, GroupRecord, GroupScope, HoldScope, PartitionSnapshot, RunChange,
    SharedSnapshot, partition,
};
use onbeat_simulation::memory::{MemoryStore, World, Write, WriteError};
use onbeat_simulation::{BILLING, Work, seeded, states};
use onbeat_store::{
    self as store, Store, StoreError, calendars, groups, jobs, partitions, rollups, run_lists,
    snapshot,
};
use serde_json::json;

use super::world::TestDatabase;

#[tokio::test]
async fn both_stores_give_the_same_snapshots_throughout_the_simulation() {
    for seed in seeded::seeds(0..3) {
        println!("seed {seed}");
        let world = seeded::simulate(seed);
        Stores::after(world.backend.into_writes()).await;
    }
}

#[tokio::test]
async fn both_stores_give_the_same_snapshots_of_timers_and_items() {
    Stores::after(seeded::simulate_keyed_work(0).backend.into_writes()).await;
}

#[tokio::test]
async fn both_stores_give_the_same_snapshots_of_periods_and_holds() {
    let mut world = World::with_executors(1);
    world.handler("failing", |_| Work::fails_in(0.0));
    world.job("failing", json!({"schedule": {"every": 10}}));
    let ticking = world.job("ticking", json!({"schedule": {"every": 5}}));
    let after = json!(["ticking", {"job": "failing", "on": "either", "offset": "-10s"}]);
    let join = world.job("join", json!({"after": after, "join": "all", "period": 10}));
    world.advance(21.0);
    let hold = world.hold(HoldScope::Job(ticking), world.now(), None);
    world.advance(20.0);
    world.release(hold, None);
    world.advance(10.0);
    assert_eq!(states(&world.runs(join)), [Succeeded; 2]);
    Stores::after(world.backend.into_writes()).await;
}

/// The simulation has no joins or calendars, and deletes no job.
#[tokio::test]
async fn both_stores_give_the_same_snapshots_of_joins_calendars_and_deleted_jobs() {
    let mut world = World::with_executors(2);
    world.save_calendar(&CalendarDraft {
        name: "Office".into(),
        ..CalendarDraft::default()
    });
    world.handler("slow", |_| Work::succeeds_in(30.0));
    world.handler("failing", |_| Work::fails_in(0.0));
    let root = world.job("root", json!({}));
    world.job("quick", json!({"after": ["root"]}));
    world.job("slow", json!({"after": ["root"]}));
    let join = world.job("join", json!({"after": ["quick", "slow"]}));
    let running = world.job("running", json!({"task": {"handler": "slow"}}));
    let failing = world.job("failing", json!({}));
    let ticking = world.job(
        "ticking",
        json!({"schedule": {"every": 10, "calendar": "Office"}, "alarm": {"success_within": 60}}),
    );
    for job in [root, running, failing] {
        world.trigger(job);
    }
    let drained = world.executors[0].address.clone();
    world
        .engine()
        .drain(BILLING, &drained, Some(DrainEnd::Resume))
        .unwrap();
    world.advance(12.0);

    // Each of these jobs stays in the snapshot for another reason: an open run, an open alarm, or times to record.
    world.kill_server();
    for job in [running, failing, ticking] {
        world.delete_job(job);
    }
    world.start_server();
    world.advance(60.0);

    assert_eq!(states(&world.runs(join)), [Succeeded]);
    Stores::after(world.backend.into_writes()).await;
}

#[tokio::test]
async fn both_stores_refuse_a_repeated_run_a_taken_slot_and_an_old_epoch_and_skip_a_repeated_batch()
{
    let mut world = World::with_executors(1);
    world.job("tick", json!({"schedule": {"every": 10}}));
    world.advance(11.0);
    let stored = world.store().runs().next().unwrap();
    let epochs = world.store().epochs();
    let mut stores = Stores::after(world.backend.into_writes()).await;
    let insertion = |number: i64, id: RunId, has_slot: bool| {
        let mut run = RunChange::of(&stored);
        run.id = id;
        run.slot = run.slot.filter(|_| has_slot);
        let mut batch = Batch::default();
        batch.new_runs.insert(id, Box::new(run));
        batch.count(stored.scheduled_at, BILLING, Succeeded, 1);
        batch.fence = Fence {
            number,
            epochs: epochs.clone(),
            ..Fence::default()
        };
        Write::Batch(Box::new(batch))
    };
    let new_id = RunId(stored.id.0 + partition::COUNT as i64);
    let slot_taken = WriteError::SlotTaken(stored.job, stored.scheduled_at);

    for (write, expected) in [
        (
            insertion(100, stored.id, false),
            Err(WriteError::RunExists(stored.id)),
        ),
        (insertion(100, new_id, true), Err(slot_taken)),
        (insertion(100, new_id, false), Ok(())),
        (insertion(100, new_id, false), Ok(())),
        (Write::ClaimPartitions, Ok(())),
        (insertion(101, new_id, false), Err(WriteError::Fenced)),
    ] {
        assert_eq!(stores.write(write).await, expected);
        stores.assert_same_history().await;
    }
}

struct Stores {
    memory: MemoryStore,
    real: Store,
    /// Migrations raise the epochs, so those of a new database are this far ahead of those in memory.
    epoch_offset: i64,
    _database: TestDatabase,
}

impl Stores {
    /// Replays the writes into two empty stores, and compares the stores on the way and at the end.
    async fn after(writes: Vec<Write>) -> Self {
        let database = TestDatabase::create().await;
        let real = database.open().await;
        let ownerships = partitions::ownerships(real.readers()).await.unwrap();
        let mut stores = Self {
            memory: MemoryStore::default(),
            real,
            epoch_offset: ownerships[0].epoch,
            _database: database,
        };
        for write in writes {
            stores.write(write).await.unwrap();
        }
        stores.assert_same_history().await;
        stores
    }

    /// Both stores must take the write or refuse it, and give the same snapshots afterwards.
    async fn write(&mut self, mut write: Write) -> Result<(), WriteError> {
        let in_memory = self.memory.write(&write);
        if let Write::Batch(batch) = &mut write {
            for (_, epoch) in &mut batch.fence.epochs {
                *epoch += self.epoch_offset;
            }
        }
        let real = write_to(&self.real, &write).await;
        let is_same_outcome = match (&in_memory, &real) {
            (Ok(()), Ok(())) => true,
            (Err(WriteError::Fenced), Err(error)) => matches!(error, StoreError::Fenced),
            (Err(_), Err(error)) => matches!(error, StoreError::Refused { .. }),
            _ => false,
        };
        assert!(is_same_outcome, "{in_memory:?} in memory, but {real:?}");
        self.assert_same_snapshots().await;
        in_memory
    }

    async fn assert_same_snapshots(&self) {
        let db = self.real.read().await.unwrap();
        let shared = snapshot::shared(&db).await.unwrap();
        assert_same_lines(
            describe_shared(self.memory.shared_snapshot()),
            describe_shared(shared),
        );
        let ownerships = partitions::ownerships(&db).await.unwrap();
        let epochs = ownerships
            .iter()
            .map(|ownership| (ownership.partition, ownership.epoch - self.epoch_offset))
            .collect();
        let of_partitions = snapshot::of_partitions(&db, epochs).await.unwrap();
        assert_same_lines(
            describe_partitions(self.memory.partition_snapshot()),
            describe_partitions(of_partitions),
        );
    }

    /// Compares the ended runs too, and the totals. No snapshot holds either.
    async fn assert_same_history(&self) {
        let db = self.real.read().await.unwrap();
        let newest_first = run_lists::list(&db, &run_lists::Filter::default(), 100_000)
            .await
            .unwrap();
        assert_same_lines(lines(self.memory.runs().rev()), lines(newest_first));

        let all_groups = GroupScope::default();
        let quarter_hours = rollups::totals(&db, &all_groups, Time::UNIX_EPOCH, Time::MAX_UTC);
        let mut totals = BTreeMap::<RunState, u64>::new();
        for (_, state, runs) in quarter_hours.await.unwrap() {
            *totals.entry(state).or_default() += runs;
        }
        assert_eq!(self.memory.totals(), totals);
    }
}

async fn write_to(real: &Store, write: &Write) -> store::Result<()> {
    match write {
        Write::Batch(batch) => real.commit_batch(batch).await,
        Write::ClaimPartitions => {
            let all = partitions::ownerships(real.readers()).await?;
            partitions::claim(real, ServerId(1), &all, partition::COUNT).await?;
            Ok(())
        }
        Write::Calendar(calendar) => {
            let db = real.write().await?;
            calendars::save(&db, calendar).await?;
            store::commit(db).await
        }
        Write::Group(group) => {
            let db = real.write().await?;
            match groups::get(&db, group.id).await? {
                Some(_) => groups::update(&db, group).await?,
                None => groups::insert(&db, &mut group.clone()).await?,
            }
            store::commit(db).await
        }
        Write::EarlierTask(task) => {
            let db = real.write().await?;
            store::earlier_tasks::add(&db, task).await?;
            store::commit(db).await
        }
        Write::Hold(hold) => {
            let db = real.write().await?;
            match store::holds::get(&db, hold.id).await? {
                Some(_) => store::holds::update(&db, hold).await?,
                None => store::holds::insert(&db, &mut hold.clone()).await?,
            }
            store::commit(db).await
        }
        Write::Job(job) => {
            let db = real.write().await?;
            match jobs::get(&db, job.id).await? {
                Some(_) => jobs::update(&db, job).await?,
                None => jobs::insert(&db, &mut job.clone()).await?,
            }
            store::commit(db).await
        }
    }
}

/// Records cannot be compared as they are, so each becomes a line of text that shows all its fields.
fn lines<T: std::fmt::Debug>(records: impl IntoIterator<Item = T>) -> Vec<String> {
    let line = |record| format!("{record:?}");
    records.into_iter().map(line).collect()
}

fn assert_same_lines(in_memory: Vec<String>, real: Vec<String>) {
    for (in_memory, real) in in_memory.iter().zip(&real) {
        assert_eq!(in_memory, real);
    }
    assert_eq!(in_memory.len(), real.len());
}

fn describe_shared(snapshot: SharedSnapshot) -> Vec<String> {
    let SharedSnapshot {
        groups,
        secrets: _,
        executors,
        calendars,
        outlines,
        ancestors,
        holds,
    } = snapshot;
    let outlines: BTreeMap<JobId, _> = outlines
        .into_iter()
        .map(|(job, outline)| (job, (outline.group, outline.is_started, outline.parents)))
        .collect();
    [
        groups.into_iter().map(describe_group).collect(),
        describe_executors(executors),
        lines(calendars),
        lines(outlines),
        lines(ancestors),
        lines(holds),
    ]
    .concat()
}

fn describe_partitions(snapshot: PartitionSnapshot) -> Vec<String> {
    let PartitionSnapshot {
        epochs,
        executors,
        jobs,
        cursors,
        streaks,
        open_runs,
        open_items,
        timer_tallies,
        earlier_tasks,
        arrivals,
        open_alarms,
        runs_in_permit_queues,
        last_id,
        segment,
    } = snapshot;
    [
        lines(epochs),
        describe_executors(executors),
        lines(jobs),
        lines(cursors),
        lines(streaks),
        lines(open_runs),
        lines(open_items),
        lines(timer_tallies),
        lines(earlier_tasks),
        lines(arrivals),
        lines(open_alarms),
        lines(runs_in_permit_queues),
        vec![format!("last id {last_id}, segment {segment}")],
    ]
    .concat()
}

fn describe_group(group: GroupRecord) -> String {
    let GroupRecord {
        id,
        name,
        title,
        token,
        old_token,
        listed,
        scripts,
        tokenless,
        max_concurrent,
        copy_logs,
        executor_labels,
        revision,
    } = group;
    let old_token = old_token.map(|old| (old.token, old.until));
    let listed = lines(
        listed
            .iter()
            .map(|listing| (&listing.address, &listing.token)),
    );
    let settings = (
        name,
        title,
        scripts,
        tokenless,
        max_concurrent,
        copy_logs,
        executor_labels,
    );
    format!("group {id} at {revision}: {settings:?} {token} {old_token:?} {listed:?}")
}

/// The lines are sorted, because the order of addresses depends on the database's collation.
fn describe_executors(executors: Vec<(GroupId, ExecutorRecord)>) -> Vec<String> {
    let describe = |(group, executor)| {
        let ExecutorRecord {
            target,
            state,
            registered,
            drained,
            drained_until,
            last_seen,
            announced_at,
            witness,
        } = executor;
        let identity = (group, target.address, target.token, target.group_name);
        let protocol = (target.dialect, target.offer);
        let status = (
            state,
            registered,
            drained,
            drained_until,
            last_seen,
            announced_at,
            witness,
        );
        format!("{identity:?} {protocol:?} {status:?}")
    };
    let mut lines: Vec<_> = executors.into_iter().map(describe).collect();
    lines.sort();
    lines
}
