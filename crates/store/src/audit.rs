//! The audit log, which says who did what.

use onbeat_model::{Action, AuditEvent, AuditFilter, JobId, Time};
use onbeat_records::{AuditEntry, GroupScope};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use crate::connection::Db;
use crate::error::Result;
use crate::reading::read_page;
use crate::sql::{CHUNK, contains_text, in_scope};
use crate::stored::{Decoded, decode, millis, parse_word, to_time};
use crate::tables::audit;
use crate::{bulk, moves};

pub async fn add(db: &impl Db, entry: AuditEntry) -> Result<()> {
    add_many(db, vec![entry]).await
}

pub async fn add_many(db: &impl Db, entries: Vec<AuditEntry>) -> Result<()> {
    bulk::append::<audit::Entity>(db, entries.into_iter().map(to_row).collect()).await
}

fn to_row(entry: AuditEntry) -> audit::Model {
    let AuditEntry {
        at,
        actor,
        door,
        origin,
        action,
        subject,
        group,
        job,
        before,
        after,
    } = entry;
    let origin = origin.to_canonical().to_string();
    audit::Model {
        id: 0,
        at: millis(at),
        search_text: format!("{actor}\n{subject}\n{origin}").to_lowercase(),
        actor,
        door: door.to_string(),
        origin,
        action: action.to_string(),
        subject,
        group_id: group.map(|group| group.0),
        job_id: job.map(|job| job.0),
        before,
        after,
    }
}

/// Lists entries, the newest first. Given `groups`, it lists only the entries about one of those
/// groups.
pub async fn list(
    db: &impl Db,
    groups: Option<&GroupScope>,
    filter: &AuditFilter,
    (from, to): (Option<Time>, Option<Time>),
    limit: u64,
) -> Result<Vec<AuditEvent>> {
    let query = audit::Entity::find()
        .apply_if(groups, |query, groups| {
            query
                .filter(audit::Column::GroupId.is_not_null())
                .filter(in_scope(groups, audit::Column::GroupId.into_expr()))
        })
        .apply_if(filter.search.as_deref(), |query, text| {
            query.filter(contains_text(audit::Column::SearchText, text))
        })
        .apply_if(filter.action, |query, action| {
            query.filter(audit::Column::Action.eq(action.as_str()))
        })
        .apply_if(filter.job, |query, job| {
            query.filter(audit::Column::JobId.eq(job.0))
        })
        .apply_if(from, |query, from| {
            query.filter(audit::Column::At.gte(millis(from)))
        })
        .apply_if(to, |query, to| {
            query.filter(audit::Column::At.lte(millis(to)))
        })
        .apply_if(filter.cursor, |query, before| {
            query.filter(audit::Column::Id.lt(before))
        });
    read_page(db, query.order_by_desc(audit::Column::Id), limit, from_row).await
}

/// Some entries that are past their retention.
pub struct Expired {
    pub ids: Vec<i64>,
    /// The id after which the search goes on.
    pub last_seen: i64,
}

/// Looks for entries from before a time, among the next ones after the id `after`. Gives `None` when those are all
/// newer. It spares the entries that are the only record of something: a deleted group's id, and a job's name in each
/// group that it has been in.
pub async fn expired(db: &impl Db, after: i64, before: Time) -> Result<Option<Expired>> {
    use audit::Column::{Action as ActionName, At, Id, JobId as Job};
    let mut rows: Vec<(i64, i64, String, Option<i32>)> = audit::Entity::find()
        .filter(Id.gt(after))
        .order_by_asc(Id)
        .limit(CHUNK as u64)
        .select_only()
        .columns([Id, At, ActionName, Job])
        .into_tuple()
        .all(db)
        .await?;
    let last_seen = rows.last().map_or(after, |(id, ..)| *id);
    rows.retain(|(_, at, ..)| *at < millis(before));
    if rows.is_empty() {
        return Ok(None);
    }
    let jobs = rows.iter().filter_map(|(.., job)| *job).collect();
    let spared = moves::naming_entries(db, jobs).await?;
    rows.retain(|(id, _, action, _)| {
        action != Action::DeleteGroup.as_str() && !spared.contains(id)
    });
    let ids = rows.into_iter().map(|(id, ..)| id).collect();
    Ok(Some(Expired { ids, last_seen }))
}

pub async fn delete(db: &impl Db, ids: &[i64]) -> Result<()> {
    bulk::delete::<audit::Entity>(db, audit::Column::Id, ids.to_vec()).await
}

fn from_row(row: &audit::Model) -> Decoded<AuditEvent> {
    let json = |column, text: &Option<String>| {
        text.as_deref().map(|text| decode(column, text)).transpose()
    };
    Ok(AuditEvent {
        id: row.id,
        at: to_time(row.at)?,
        actor: row.actor.clone(),
        door: parse_word("door", &row.door)?,
        origin: row.origin.clone(),
        action: parse_word("action", &row.action)?,
        subject: row.subject.clone(),
        job: row.job_id.map(JobId),
        before: json("before", &row.before)?,
        after: json("after", &row.after)?,
    })
}
