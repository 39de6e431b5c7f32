//! Groups, and the executors that the engine stores for them.

use crate::stored::executor::GroupFacts;
use std::collections::{BTreeSet, HashMap};

use onbeat_model::{Address, GroupId, Time, name_key};
use onbeat_records::{ExecutorRecord, GroupRecord, OldToken, fingerprint};
use sea_orm::sea_query::ExprTrait;
use sea_orm::{
    ActiveModelTrait, ActiveValue, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, QuerySelect, QueryTrait, Select,
};

use crate::connection::{Db, Strict};
use crate::error::Result;
use crate::reading::{decode_all, decode_one, skip_unreadable};
use crate::stored::{Decoded, decode, encode, millis, to_time};
use crate::tables::{executor, group};

/// Lists the groups by name.
pub async fn all(db: &impl Db) -> Result<Vec<GroupRecord>> {
    load(
        db,
        group::Entity::find().order_by_asc(group::Column::NameKey),
    )
    .await
}

pub async fn get(db: &impl Db, id: GroupId) -> Result<Option<GroupRecord>> {
    let row = group::Entity::find_by_id(id.0).one(db).await?;
    decode_one(db, row, |row| from_row(db, row))
}

pub async fn by_name(db: &impl Db, name: &str) -> Result<Option<GroupRecord>> {
    let row = group::Entity::find()
        .filter(group::Column::NameKey.eq(name_key(name)))
        .one(db)
        .await?;
    decode_one(db, row, |row| from_row(db, row))
}

/// Finds the groups that have this token as their own or as a hand-entered executor's. An empty
/// token finds the groups that require none. Tokens are compared by fingerprint, so the time that
/// the search takes says nothing about them.
pub async fn by_token(db: &impl Db, token: &str, now: Time) -> Result<Vec<GroupRecord>> {
    if token.is_empty() {
        return load(
            db,
            group::Entity::find().filter(group::Column::Tokenless.eq(true)),
        )
        .await;
    }
    let wanted = fingerprint(token);
    let is_old = group::Column::OldTokenHash
        .eq(&wanted)
        .and(group::Column::OldTokenUntil.gt(millis(now)));
    let rows = group::Entity::find()
        .filter(group::Column::TokenHash.eq(&wanted).or(is_old))
        .all(db)
        .await?;
    let mut groups = decode_all(db, &rows, |row| from_row(db, row))?;
    // A token that only one group has may manage that group's jobs, so skipping a row must not make a
    // shared token look like such a token.
    if groups.len() < 2 {
        groups = decode_all(&Strict(db), &rows, |row| from_row(db, row))?;
    }
    let hand_entered = group::Entity::find().filter(group::Column::Addresses.ne("[]"));
    for group in load(db, hand_entered).await? {
        let mut listed = group.listed.iter();
        let is_listed = listed.any(|listing| fingerprint(&listing.token) == wanted);
        if is_listed && groups.iter().all(|found| found.id != group.id) {
            groups.push(group);
        }
    }
    Ok(groups)
}

pub async fn names(
    db: &impl Db,
    ids: impl IntoIterator<Item = i32>,
) -> Result<HashMap<i32, String>> {
    let query = group::Entity::find()
        .filter(group::Column::Id.is_in(BTreeSet::from_iter(ids)))
        .select_only();
    Ok(query
        .columns([group::Column::Id, group::Column::Name])
        .into_tuple()
        .all(db)
        .await?
        .into_iter()
        .collect())
}

/// Inserts a group, and sets its id.
pub async fn insert(db: &impl Db, record: &mut GroupRecord) -> Result<()> {
    let row = group::ActiveModel {
        id: ActiveValue::NotSet,
        ..to_row(db, record).into_active_model()
    };
    record.id = GroupId(group::Entity::insert(row).exec(db).await?.last_insert_id);
    Ok(())
}

pub async fn update(db: &impl Db, record: &GroupRecord) -> Result<()> {
    let row = to_row(db, record).into_active_model().reset_all();
    group::Entity::update_many()
        .set(row)
        .filter(group::Column::Id.eq(record.id.0))
        .exec(db)
        .await?;
    Ok(())
}

pub async fn delete(db: &impl Db, id: GroupId) -> Result<()> {
    group::Entity::delete_by_id(id.0).exec(db).await?;
    crate::secrets::delete_all_of(db, id).await
}

/// Lists the executors of one group, or of all groups. An unreadable executor is listed as gone and
/// drained.
pub async fn executors(
    db: &impl Db,
    group: Option<GroupId>,
) -> Result<Vec<(GroupId, ExecutorRecord)>> {
    let query = executor::Entity::find()
        .apply_if(group, |query, group| {
            query.filter(executor::Column::GroupId.eq(group.0))
        })
        .order_by_asc(executor::Column::Address);
    let mut executors = Vec::new();
    for row in query.all(db).await? {
        let group = GroupId(row.group_id);
        let record = match skip_unreadable(db, &row, executor_from_row(db, &row))? {
            Some(record) => record,
            None => {
                let stand_in = stand_in_for(&row);
                db.set_aside()
                    .withheld()
                    .executors
                    .insert((group, row.address));
                stand_in
            }
        };
        executors.push((group, record));
    }
    Ok(executors)
}

pub async fn executor(
    db: &impl Db,
    group: GroupId,
    address: &Address,
) -> Result<Option<ExecutorRecord>> {
    let row = executor::Entity::find_by_id((group.0, address.to_string()))
        .one(db)
        .await?;
    decode_one(db, row, |row| executor_from_row(db, row))
}

fn executor_from_row(db: &impl Db, row: &executor::Model) -> Decoded<ExecutorRecord> {
    decode("facts", &db.cipher().open("facts", &row.facts)?)
}

/// The row may say that a user has drained the executor, so its stand-in is drained. It counts as
/// just seen, or the engine would forget it at once and take the executor for a new one.
fn stand_in_for(row: &executor::Model) -> ExecutorRecord {
    ExecutorRecord {
        drained: true,
        last_seen: Some(chrono::Utc::now()),
        ..ExecutorRecord::gone(Address::from_stored(&row.address))
    }
}

async fn load(db: &impl Db, query: Select<group::Entity>) -> Result<Vec<GroupRecord>> {
    let rows = query.all(db).await?;
    decode_all(db, &rows, |row| from_row(db, row))
}

fn from_row(db: &impl Db, row: &group::Model) -> Decoded<GroupRecord> {
    let open = |column, stored| db.cipher().open(column, stored).map(String::from);
    let old_token = row
        .old_token
        .as_deref()
        .map(|token| open("old_token", token));
    let facts = row
        .facts
        .as_deref()
        .map(|json| decode::<GroupFacts>("facts", json));
    let GroupFacts {
        copy_logs,
        executor_labels,
    } = facts.transpose()?.unwrap_or_default();
    let old_token_until = row.old_token_until.map(to_time).transpose()?;
    Ok(GroupRecord {
        id: GroupId(row.id),
        name: row.name.clone(),
        title: row.title.clone(),
        token: open("token", &row.token)?,
        copy_logs,
        executor_labels,
        old_token: old_token
            .transpose()?
            .zip(old_token_until)
            .map(|(token, until)| OldToken { token, until }),
        listed: decode("addresses", &open("addresses", &row.addresses)?)?,
        scripts: row.scripts,
        tokenless: row.tokenless,
        max_concurrent: row.max_concurrent.map(i32::cast_unsigned),
        revision: row.revision,
    })
}

pub(crate) fn to_row(db: &impl Db, record: &GroupRecord) -> group::Model {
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
    } = record;
    let cipher = db.cipher();
    let facts = GroupFacts {
        copy_logs: *copy_logs,
        executor_labels: executor_labels.clone(),
    };
    group::Model {
        id: id.0,
        name: name.clone(),
        name_key: name_key(name),
        title: title.clone(),
        token: cipher.seal(token),
        token_hash: fingerprint(token),
        old_token: old_token.as_ref().map(|old| cipher.seal(&old.token)),
        old_token_hash: old_token.as_ref().map(|old| fingerprint(&old.token)),
        old_token_until: old_token.as_ref().map(|old| millis(old.until)),
        addresses: cipher.seal(&encode(listed)),
        facts: (facts != GroupFacts::default()).then(|| encode(&facts)),
        scripts: *scripts,
        tokenless: *tokenless,
        max_concurrent: max_concurrent.map(u32::cast_signed),
        revision: *revision,
    }
}
