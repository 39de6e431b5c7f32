//! The secrets of groups, and the jobs that name them.

use std::collections::BTreeMap;

use onbeat_model::{GroupId, GroupSecret, name_key};
use onbeat_records::{GroupScope, SecretRecord};
use sea_orm::{ColumnTrait, EntityTrait, IntoSimpleExpr, QueryFilter, QueryOrder, QuerySelect};

use crate::connection::Db;
use crate::error::Result;
use crate::job_rows::list_items;
use crate::reading::decode_all;
use crate::sql::in_scope;
use crate::stored::{Decoded, decode, encode, millis, to_time};
use crate::tables::group_secret::{Column, Entity, Model};
use crate::tables::job;
use crate::{bulk, jobs};

const MAX_JOBS_LISTED: usize = 20;

/// Reads secrets with their values. One that cannot be read is left out, so that only the runs which need it fail.
pub(crate) async fn readable_in(db: &impl Db, groups: &GroupScope) -> Result<Vec<SecretRecord>> {
    let query = Entity::find().filter(in_scope(groups, Column::GroupId.into_simple_expr()));
    let from_row = |row: &Model| -> Decoded<_> {
        Ok(SecretRecord {
            group: GroupId(row.group_id),
            name: row.name.clone(),
            value: decode("value", &db.cipher().open("value", &row.value)?)?,
            updated_at: to_time(row.updated_at)?,
            updated_by: row.updated_by.clone(),
        })
    };
    decode_all(db, &query.all(db).await?, from_row)
}

/// Gives the names of the group's secrets, as they are spelt. It reads no value.
pub async fn names(db: &impl Db, group: GroupId) -> Result<Vec<String>> {
    let own = Entity::find().filter(Column::GroupId.eq(group.0));
    Ok(own
        .select_only()
        .column(Column::Name)
        .into_tuple()
        .all(db)
        .await?)
}

/// Lists the group's secrets by name, each with the first jobs that name it. It reads no value.
pub async fn list(db: &impl Db, group: GroupId) -> Result<Vec<GroupSecret>> {
    let naming: Vec<(String, String)> = jobs::existing()
        .filter(job::Column::GroupId.eq(group.0))
        .filter(job::Column::SecretNames.is_not_null())
        .order_by_asc(job::Column::NameKey)
        .select_only()
        .columns([job::Column::Name, job::Column::SecretNames])
        .into_tuple()
        .all(db)
        .await?;
    let mut jobs_by_key = BTreeMap::<&str, Vec<String>>::new();
    for (job, keys) in &naming {
        for key in list_items(keys) {
            let jobs = jobs_by_key.entry(key).or_default();
            if jobs.len() < MAX_JOBS_LISTED {
                jobs.push(job.clone());
            }
        }
    }
    let rows: Vec<(String, i64, String)> = Entity::find()
        .filter(Column::GroupId.eq(group.0))
        .order_by_asc(Column::NameKey)
        .select_only()
        .columns([Column::Name, Column::UpdatedAt, Column::UpdatedBy])
        .into_tuple()
        .all(db)
        .await?;
    let view = |(name, updated_at, updated_by): (String, i64, String)| GroupSecret {
        jobs: jobs_by_key.remove(&*name_key(&name)).unwrap_or_default(),
        name,
        updated_at: to_time(updated_at).unwrap_or_default(),
        updated_by,
    };
    Ok(rows.into_iter().map(view).collect())
}

/// A secret that exists keeps the spelling of its name, by which jobs and their scripts know it.
pub async fn save(db: &impl Db, record: &SecretRecord) -> Result<()> {
    let SecretRecord {
        group,
        name,
        value,
        updated_at,
        updated_by,
    } = record;
    let row = Model {
        group_id: group.0,
        name_key: name_key(name),
        name: name.clone(),
        value: db.cipher().seal(&encode(value)),
        updated_at: millis(*updated_at),
        updated_by: updated_by.clone(),
    };
    let changeable = [Column::Value, Column::UpdatedAt, Column::UpdatedBy];
    bulk::upsert::<Entity>(db, vec![row], &changeable).await
}

pub async fn delete(db: &impl Db, group: GroupId, name: &str) -> Result<()> {
    Entity::delete_by_id((group.0, name_key(name)))
        .exec(db)
        .await?;
    Ok(())
}

pub(crate) async fn delete_all_of(db: &impl Db, group: GroupId) -> Result<()> {
    Entity::delete_many()
        .filter(Column::GroupId.eq(group.0))
        .exec(db)
        .await?;
    Ok(())
}
