//! Who holds each partition, and the check that keeps a former holder from writing.

use onbeat_model::ServerId;
use onbeat_records::{Fence, Partition, Partitions};
use sea_orm::sea_query::extension::mysql::{IndexHintScope, MySqlSelectStatementExt};
use sea_orm::sea_query::{Expr, ExprTrait, Func, LockBehavior, LockType};
use sea_orm::{
    ColumnTrait, DbBackend, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
    UpdateMany,
};

use crate::connection::{Db, commit};
use crate::error::{Result, StoreError};
use crate::store::Store;
use crate::tables::partition::{Column, Entity, Model};

#[derive(Clone, Copy)]
pub struct Ownership {
    pub partition: Partition,
    /// The owner may be a server that is gone.
    pub owner: Option<ServerId>,
    /// The epoch rises each time that a server claims the partition.
    pub epoch: i64,
}

pub(crate) enum FenceCheck {
    /// The batch may be written. Its sums go into the rows of `writer_partition`, for which no
    /// other server can write until the transaction ends.
    Passed { writer_partition: i32 },
    /// An earlier try of the batch was committed, and its reply was lost.
    AlreadyWritten,
}

/// Checks that the batch's engine still holds its partitions. Their rows stay locked, so a takeover
/// comes either before the batch, which then fails, or after its commit.
pub(crate) async fn check_fence(db: &impl Db, fence: &Fence) -> Result<FenceCheck> {
    let Some(&(writer_partition, writer_epoch)) = fence.epochs.first() else {
        return Ok(FenceCheck::Passed {
            writer_partition: 0,
        });
    };
    let held = fence
        .epochs
        .iter()
        .map(|(partition, _)| *partition)
        .collect();
    let mut query = by_key(held).lock_exclusive();
    let mut expected = fence.epochs.clone();
    // SQLite locks no rows, and each row that it gives takes a hand-over between threads. So the rows that have the
    // first one's epoch are left out there, which are usually all others.
    if db.get_database_backend() == DbBackend::Sqlite {
        query = query.filter(
            Column::Id
                .eq(writer_partition.number())
                .or(Column::Epoch.ne(writer_epoch)),
        );
        expected
            .retain(|(partition, epoch)| *partition == writer_partition || *epoch != writer_epoch);
    }
    let rows = query.all(db).await?;
    if !rows
        .iter()
        .map(|row| (Partition::of(row.id), row.epoch))
        .eq(expected)
    {
        return Err(StoreError::Fenced);
    }
    if rows[0].last_batch == fence.number {
        return Ok(FenceCheck::AlreadyWritten);
    }
    update(Partitions::only(writer_partition))
        .col_expr(Column::LastBatch, Expr::value(fence.number))
        .col_expr(
            Column::LastId,
            Expr::value(Ord::max(fence.last_id, rows[0].last_id)),
        )
        .exec(db)
        .await?;
    if !fence.released.is_empty() {
        update(fence.released)
            .col_expr(Column::OwnerId, Expr::value(None::<i32>))
            .exec(db)
            .await?;
    }
    Ok(FenceCheck::Passed {
        writer_partition: writer_partition.number(),
    })
}

/// Gives the ownership of every partition, the lowest first.
pub async fn ownerships(db: &impl Db) -> Result<Vec<Ownership>> {
    let rows = Entity::find().order_by_asc(Column::Id).all(db).await?;
    let ownership = |row: &Model| Ownership {
        partition: Partition::of(row.id),
        owner: row.owner_id.map(ServerId),
        epoch: row.epoch,
    };
    Ok(rows.iter().map(ownership).collect())
}

/// Takes up to `wanted` of the partitions that were seen to be free. It passes over those that have
/// changed hands since, and those that a frozen server's transaction still locks.
pub async fn claim(
    store: &Store,
    server: ServerId,
    free: &[Ownership],
    wanted: usize,
) -> Result<Partitions> {
    let db = store.engine.begin_writing(None).await?;
    let candidates = by_key(free.iter().map(|ownership| ownership.partition).collect());
    let rows = candidates
        .lock_with_behavior(LockType::Update, LockBehavior::SkipLocked)
        .all(&db)
        .await?;
    let is_as_seen = |ownership: &&Ownership| {
        rows.iter()
            .any(|row| (row.id, row.epoch) == (ownership.partition.number(), ownership.epoch))
    };
    let available: Partitions = free
        .iter()
        .filter(is_as_seen)
        .map(|ownership| ownership.partition)
        .collect();
    let taken: Partitions = available.scattered().take(wanted).collect();
    if !taken.is_empty() {
        update(taken)
            .col_expr(Column::OwnerId, Expr::value(server.0))
            .col_expr(Column::Epoch, Expr::col(Column::Epoch).add(1))
            .col_expr(Column::LastBatch, Expr::value(0_i64))
            .exec(&db)
            .await?;
    }
    commit(db).await.map(|()| taken)
}

/// Gives an id that no run, attempt or alarm exceeds.
pub(crate) async fn last_id(db: &impl Db) -> Result<i64> {
    let highest = Entity::find()
        .select_only()
        .expr(Func::max(Expr::col(Column::LastId)));
    Ok(highest.into_tuple().one(db).await?.unwrap_or(0))
}

pub(crate) async fn set_last_id(db: &impl Db, id: i64) -> Result<()> {
    update(Partitions::ALL)
        .col_expr(Column::LastId, Expr::value(id))
        .exec(db)
        .await?;
    Ok(())
}

fn by_key(partitions: Partitions) -> Select<Entity> {
    let mut select =
        Entity::find().filter(Column::Id.is_in(partitions.iter().map(Partition::number)));
    // MySQL may otherwise scan so small a table, and would wait for the rows that other servers
    // have locked.
    QueryTrait::query(&mut select).force_index("PRIMARY", IndexHintScope::All);
    select.order_by_asc(Column::Id)
}

fn update(partitions: Partitions) -> UpdateMany<Entity> {
    Entity::update_many().filter(Column::Id.is_in(partitions.iter().map(Partition::number)))
}
