//! Jobs, and the links between parents and children.

use std::collections::{BTreeSet, HashMap};

use onbeat_model::{Ancestor, GroupId, JobId, Parent, Time, name_key};
use onbeat_records::{GroupScope, JobRecord, Outline, Partition, Partitions, ReceiverKey};
use rustc_hash::FxHashMap;
use sea_orm::sea_query::{Expr, ExprTrait, Func, SelectStatement};
use sea_orm::{
    ActiveModelTrait, ActiveValue, ColumnTrait, Condition, DbErr, EntityTrait, IntoActiveModel,
    JoinType, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
};

use crate::connection::{Db, Strict};
use crate::error::Result;
use crate::reading::{decode_all, skip_unreadable, skip_unreadable_at};
use crate::sql::{CHUNK, contains_text, in_partitions, in_scope, padded, page_after, partition_of};
use crate::stored::{parse_word, to_time};
use crate::tables::{cursor, dependency, group, job};
use crate::{bulk, groups, job_rows};

/// The name of each job's group, and the job's own name.
pub type Names = HashMap<JobId, (String, String)>;

/// A job's group and name, without its settings.
#[derive(Clone, Debug, PartialEq)]
pub struct JobLabel {
    pub group: GroupId,
    pub group_name: String,
    pub name: String,
}

/// The jobs that a query found.
pub(crate) struct Loaded {
    pub jobs: Vec<JobRecord>,
    pub unreadable: BTreeSet<JobId>,
}

/// Selects the jobs that have not been deleted.
pub(crate) fn existing() -> Select<job::Entity> {
    job::Entity::find().filter(job::Column::NameKey.is_not_null())
}

/// Finds a job, even a deleted one.
pub async fn get(db: &impl Db, id: JobId) -> Result<Option<JobRecord>> {
    Ok(load_all(db, job::Entity::find_by_id(id.0)).await?.pop())
}

/// Like [`get`], for a caller that hands the job to the engine. Gives `None` for a job that is
/// unreadable or withheld from the engine.
pub async fn get_for_engine(db: &impl Db, id: JobId) -> Result<Option<JobRecord>> {
    let job = load(db, job::Entity::find_by_id(id.0)).await?.jobs.pop();
    let withheld = db.set_aside().withheld();
    Ok(job.filter(|job| !withheld.jobs.contains(&id) && !withheld.is_needed_by(job)))
}

/// Finds jobs, including deleted ones. It fails if one of them cannot be read.
pub async fn get_many(db: &impl Db, ids: Vec<JobId>) -> Result<Vec<JobRecord>> {
    get_readable(&Strict(db), ids).await
}

/// Like [`get_many`], but leaves out the jobs that cannot be read.
pub async fn get_readable(db: &impl Db, ids: Vec<JobId>) -> Result<Vec<JobRecord>> {
    let mut jobs = Vec::new();
    for ids in ids.chunks(CHUNK) {
        let query = job::Entity::find().filter(job::Column::Id.is_in(ids.iter().map(|id| id.0)));
        jobs.extend(load(db, query).await?.jobs);
    }
    Ok(jobs)
}

/// Reads jobs as their descendants need to know them. It leaves out those that cannot be read.
pub async fn ancestors(db: &impl Db, ids: &BTreeSet<JobId>) -> Result<Vec<(JobId, Ancestor)>> {
    let mut ancestors = Vec::with_capacity(ids.len());
    for ids in Vec::from_iter(ids.iter().copied()).chunks(CHUNK) {
        let jobs = get_readable(db, ids.to_vec()).await?;
        ancestors.extend(jobs.iter().map(|job| (job.id, job.as_ancestor())));
    }
    Ok(ancestors)
}

/// Finds a job's id, and its name as it is spelt.
pub async fn by_name(db: &impl Db, group: GroupId, name: &str) -> Result<Option<(JobId, String)>> {
    let named = existing()
        .filter(job::Column::GroupId.eq(group.0))
        .filter(job::Column::NameKey.eq(name_key(name)));
    Ok(named.one(db).await?.map(|row| (JobId(row.id), row.name)))
}

/// Like [`by_name`], for the group's jobs whose names have one of these keys.
pub async fn by_names(
    db: &impl Db,
    group: GroupId,
    keys: &[String],
) -> Result<Vec<(JobId, String)>> {
    let mut found = Vec::new();
    for keys in keys.chunks(CHUNK) {
        let rows: Vec<(i32, String)> = job::Entity::find()
            .filter(job::Column::GroupId.eq(group.0))
            .filter(job::Column::NameKey.is_in(padded(keys)))
            .select_only()
            .columns([job::Column::Id, job::Column::Name])
            .into_tuple()
            .all(db)
            .await?;
        found.extend(rows.into_iter().map(|(id, name)| (JobId(id), name)));
    }
    Ok(found)
}

/// Gives the labels of those of the jobs that exist. That takes one statement, and so no transaction.
pub async fn labels(db: &impl Db, ids: &[JobId]) -> Result<HashMap<JobId, JobLabel>> {
    let own_group = job::Entity::belongs_to(group::Entity)
        .from(job::Column::GroupId)
        .to(group::Column::Id);
    let rows: Vec<(i32, i32, String, String)> = existing()
        .filter(job::Column::Id.is_in(padded(ids.iter().map(|id| id.0))))
        .join(JoinType::InnerJoin, own_group.into())
        .select_only()
        .columns([job::Column::Id, job::Column::GroupId, job::Column::Name])
        .column_as(group::Column::Name, "group_name")
        .into_tuple()
        .all(db)
        .await?;
    let label = |(id, group, name, group_name)| {
        let group = GroupId(group);
        (
            JobId(id),
            JobLabel {
                group,
                group_name,
                name,
            },
        )
    };
    Ok(rows.into_iter().map(label).collect())
}

/// A column of the cursor of the outer query's job.
pub(crate) fn own_cursor(column: cursor::Column) -> SelectStatement {
    let own =
        Expr::col((cursor::Entity, cursor::Column::JobId)).equals((job::Entity, job::Column::Id));
    cursor::Entity::find()
        .filter(own)
        .select_only()
        .column(column)
        .into_query()
}

/// Finds the group's jobs whose names have one of these keys. It fails if one of them cannot be
/// read.
pub async fn named(db: &impl Db, group: GroupId, keys: &[String]) -> Result<Vec<JobRecord>> {
    let mut jobs = Vec::new();
    for keys in keys.chunks(CHUNK) {
        let named = job::Entity::find().filter(job::Column::NameKey.is_in(keys));
        jobs.extend(load_all(db, named.filter(job::Column::GroupId.eq(group.0))).await?);
    }
    Ok(jobs)
}

pub(crate) fn ids_among(groups: &GroupScope, started_only: bool) -> SelectStatement {
    let started = Condition::all().add_option(started_only.then(|| job::Column::Enabled.eq(true)));
    existing()
        .filter(in_scope(groups, job::Column::GroupId.into_expr()))
        .filter(started)
        .select_only()
        .column(job::Column::Id)
        .into_query()
}

/// Reads the next page of the partitions' jobs, the oldest first. It includes deleted jobs whose
/// deletion no engine has applied.
pub(crate) async fn of_partitions(
    db: &impl Db,
    partitions: Partitions,
    after: JobId,
) -> Result<Loaded> {
    let is_same_revision = Expr::col((cursor::Entity, cursor::Column::Revision))
        .equals((job::Entity, job::Column::Revision));
    let is_behind = Expr::exists(
        own_cursor(cursor::Column::JobId)
            .and_where(is_same_revision)
            .take(),
    )
    .not();
    let wanted = job::Column::NameKey
        .is_not_null()
        .or(job::Column::EarlierSchedules.is_not_null().and(is_behind));
    let jobs = job::Entity::find()
        .filter(wanted)
        .filter(in_partitions(partitions, job::Column::Id));
    load(db, page_after(&jobs, job::Column::Id, after)).await
}

/// Gives the outline of every job. It reads no JSON, so it includes the jobs that are unreadable.
pub async fn outlines(db: &impl Db) -> Result<FxHashMap<JobId, Outline>> {
    let query = existing().select_only().columns([
        job::Column::Id,
        job::Column::GroupId,
        job::Column::Enabled,
    ]);
    let mut outlines = FxHashMap::default();
    let mut after = JobId(0);
    while let rows = page_after(&query, job::Column::Id, after)
        .into_tuple()
        .all(db)
        .await?
        && !rows.is_empty()
    {
        for (id, group, is_started) in rows {
            outlines.insert(
                JobId(id),
                Outline {
                    group: GroupId(group),
                    is_started,
                    parents: Vec::new(),
                    named_results: Default::default(),
                },
            );
            after = JobId(id);
        }
    }
    for (parent, child) in edges(db).await? {
        outlines
            .entry(child)
            .and_modify(|child| child.parents.push(parent));
    }
    for ids in may_read_results(db).await?.chunks(CHUNK) {
        for job in get_readable(db, ids.to_vec()).await? {
            let outline = outlines.entry(job.id);
            outline.and_modify(|outline| outline.named_results = job.named_results());
        }
    }
    Ok(outlines)
}

/// The children whose settings hold what every placeholder for a result begins with.
async fn may_read_results(db: &impl Db) -> Result<Vec<JobId>> {
    let children = dependency::Entity::find()
        .select_only()
        .column(dependency::Column::ChildId)
        .into_query();
    let ids: Vec<i32> = existing()
        .filter(job::Column::Id.in_subquery(children))
        .filter(Func::lower(Expr::col(job::Column::Spec)).like("%parent.%"))
        .select_only()
        .column(job::Column::Id)
        .into_tuple()
        .all(db)
        .await?;
    Ok(ids.into_iter().map(JobId).collect())
}

/// How many started jobs there are in each partition that has any.
pub async fn started_by_partition(db: &impl Db) -> Result<Vec<(Partition, u64)>> {
    let started = existing()
        .filter(job::Column::Enabled.eq(true))
        .select_only();
    let counts = started
        .expr_as(ColumnTrait::min(&job::Column::Id), "first")
        .expr_as(job::Column::Id.count(), "jobs");
    let rows: Vec<(i32, i64)> = counts
        .group_by(partition_of(job::Column::Id))
        .into_tuple()
        .all(db)
        .await?;
    Ok(rows
        .into_iter()
        .map(|(job, count)| (Partition::of(job), count.unsigned_abs()))
        .collect())
}

/// Reads all jobs of the groups. Callers take a job that is not among them for absent, so it fails
/// if one cannot be read.
pub async fn among(db: &impl Db, groups: &GroupScope) -> Result<Vec<JobRecord>> {
    load_all(
        db,
        existing().filter(in_scope(groups, job::Column::GroupId.into_expr())),
    )
    .await
}

/// Lists the ids of a group's jobs, each with the key of its name.
pub async fn keys_in(db: &impl Db, group: GroupId) -> Result<Vec<(JobId, String)>> {
    let query = existing()
        .filter(job::Column::GroupId.eq(group.0))
        .order_by_asc(job::Column::NameKey)
        .limit(CHUNK as u64)
        .select_only()
        .columns([job::Column::Id, job::Column::NameKey]);
    let mut keys: Vec<(JobId, String)> = Vec::new();
    loop {
        let after = keys.last().map_or("", |(_, key)| key);
        let page = query.clone().filter(job::Column::NameKey.gt(after));
        let rows: Vec<(i32, String)> = page.into_tuple().all(db).await?;
        if rows.is_empty() {
            return Ok(keys);
        }
        keys.extend(rows.into_iter().map(|(id, key)| (JobId(id), key)));
    }
}

/// Reads the next page of the jobs that name a calendar, the oldest first. It fails if one of them cannot be read.
pub async fn with_calendar(db: &impl Db, name: &str, after: JobId) -> Result<Vec<JobRecord>> {
    let naming = existing().filter(job::Column::CalendarKey.eq(name_key(name)));
    load_all(db, page_after(&naming, job::Column::Id, after)).await
}

/// Finds up to `limit` of the groups' started jobs that name a calendar.
pub async fn started_with_calendar(
    db: &impl Db,
    groups: &GroupScope,
    name: &str,
    limit: u64,
) -> Result<Vec<JobRecord>> {
    let query = existing()
        .filter(in_scope(groups, job::Column::GroupId.into_expr()))
        .filter(job::Column::Enabled.eq(true))
        .filter(job::Column::CalendarKey.eq(name_key(name)));
    Ok(load(db, query.limit(limit)).await?.jobs)
}

/// Finds up to `limit` jobs that name a receiver. It fails if one of them cannot be read.
pub async fn naming(db: &impl Db, receiver: &ReceiverKey, limit: u64) -> Result<Vec<JobRecord>> {
    load_all(
        db,
        existing()
            .filter(contains_text(
                job::Column::Receivers,
                &format!("/{receiver}/"),
            ))
            .limit(limit),
    )
    .await
}

/// Gives the receivers that the group's started jobs name.
pub async fn receivers_in(db: &impl Db, group: GroupId) -> Result<BTreeSet<ReceiverKey>> {
    let started = existing()
        .filter(job::Column::GroupId.eq(group.0))
        .filter(job::Column::Enabled.eq(true));
    let naming = started
        .filter(job::Column::Receivers.is_not_null())
        .select_only()
        .column(job::Column::Receivers);
    let lists: Vec<String> = naming.distinct().into_tuple().all(db).await?;
    Ok(lists
        .iter()
        .flat_map(|list| list.lines())
        .map(|line| ReceiverKey::from_stored(line.trim_matches('/')))
        .collect())
}

pub async fn children(db: &impl Db, parent: JobId) -> Result<Vec<JobId>> {
    let children = dependency::Entity::find().filter(dependency::Column::ParentId.eq(parent.0));
    let rows = children
        .order_by_asc(dependency::Column::ChildId)
        .all(db)
        .await?;
    Ok(rows.into_iter().map(|row| JobId(row.child_id)).collect())
}

/// Finds the parents of any of these jobs.
pub async fn parents_of(db: &impl Db, children: &[JobId]) -> Result<BTreeSet<JobId>> {
    let mut parents = BTreeSet::new();
    for children in children.chunks(CHUNK) {
        let links = dependency::Entity::find()
            .filter(dependency::Column::ChildId.is_in(children.iter().map(|child| child.0)))
            .all(db)
            .await?;
        parents.extend(links.iter().map(|link| JobId(link.parent_id)));
    }
    Ok(parents)
}

/// Every pair of parent and child.
pub async fn edges(db: &impl Db) -> Result<Vec<(JobId, JobId)>> {
    use dependency::Column::{ChildId, ParentId};
    let query = dependency::Entity::find()
        .order_by_asc(ChildId)
        .order_by_asc(ParentId)
        .limit(CHUNK as u64);
    let mut links: Vec<(i32, i32, i32)> = Vec::new();
    loop {
        let (child, _, parent) = links.last().copied().unwrap_or_default();
        let is_later = ChildId.gt(child).or(ParentId.gt(parent));
        let page = query.clone().filter(ChildId.gte(child)).filter(is_later);
        let rows = page.all(db).await?;
        links.extend(
            rows.iter()
                .map(|row| (row.child_id, row.position, row.parent_id)),
        );
        if rows.len() < CHUNK {
            break;
        }
    }
    links.sort_unstable();
    let edge = |(child, _, parent)| (JobId(parent), JobId(child));
    Ok(links.into_iter().map(edge).collect())
}

/// Gives the names of jobs, including deleted ones. A deleted job's group may be gone too, and its
/// name is then empty.
pub async fn names(db: &impl Db, ids: impl IntoIterator<Item = JobId>) -> Result<Names> {
    let mut ids: Vec<i32> = ids.into_iter().map(|id| id.0).collect();
    ids.sort_unstable();
    ids.dedup();
    let mut names = Names::new();
    for ids in ids.chunks(CHUNK) {
        let query = job::Entity::find()
            .filter(job::Column::Id.is_in(ids.iter().copied()))
            .select_only();
        let rows: Vec<(i32, i32, String)> = query
            .columns([job::Column::Id, job::Column::GroupId, job::Column::Name])
            .into_tuple()
            .all(db)
            .await?;
        let groups = groups::names(db, rows.iter().map(|(_, group, _)| *group)).await?;
        names.extend(rows.into_iter().map(|(id, group, name)| {
            (
                JobId(id),
                (groups.get(&group).cloned().unwrap_or_default(), name),
            )
        }));
    }
    Ok(names)
}

pub fn path(names: &Names, job: JobId) -> String {
    names
        .get(&job)
        .map(|(group, name)| format!("{group}/{name}"))
        .unwrap_or_default()
}

pub async fn next_times(db: &impl Db, jobs: &[JobId]) -> Result<HashMap<JobId, Time>> {
    let rows = cursor::Entity::find()
        .filter(cursor::Column::JobId.is_in(jobs.iter().map(|job| job.0)))
        .all(db)
        .await?;
    let next_time = |row: &cursor::Model| {
        Ok(row
            .next_at
            .map(to_time)
            .transpose()?
            .map(|next| (JobId(row.job_id), next)))
    };
    Ok(decode_all(db, &rows, next_time)?
        .into_iter()
        .flatten()
        .collect())
}

/// Gives the time up to which each job's schedule is recorded. The jobs are at most [`CHUNK`].
pub async fn last_times(db: &impl Db, jobs: &[JobId]) -> Result<HashMap<JobId, Time>> {
    let rows = cursor::Entity::find()
        .filter(cursor::Column::JobId.is_in(jobs.iter().map(|job| job.0)))
        .all(db)
        .await?;
    let last_time = |row: &cursor::Model| {
        Ok(row
            .last_at
            .map(to_time)
            .transpose()?
            .map(|last| (JobId(row.job_id), last)))
    };
    Ok(decode_all(&Strict(db), &rows, last_time)?
        .into_iter()
        .flatten()
        .collect())
}

/// Inserts a job, and sets its id.
pub async fn insert(db: &impl Db, record: &mut JobRecord) -> Result<()> {
    let row = job::ActiveModel {
        id: ActiveValue::NotSet,
        ..job_rows::to_row(db, record).into_active_model()
    };
    record.id = JobId(job::Entity::insert(row).exec(db).await?.last_insert_id);
    insert_parents(db, record).await
}

/// Inserts jobs, none of which is another's parent, and sets their ids. The transaction must hold the edit lock.
pub async fn insert_many(db: &impl Db, records: &mut [&mut JobRecord]) -> Result<()> {
    if let [record] = records {
        return insert(db, record).await;
    }
    let rows = records.iter().map(|record| job_rows::to_row(db, record));
    bulk::append::<job::Entity>(db, rows.collect()).await?;

    // MySQL does not return the ids of several rows. Under the edit lock, these jobs are the newest.
    let newest: Vec<(i32, i32, String)> = job::Entity::find()
        .order_by_desc(job::Column::Id)
        .limit(records.len() as u64)
        .select_only()
        .columns([job::Column::Id, job::Column::GroupId, job::Column::Name])
        .into_tuple()
        .all(db)
        .await?;
    let ids: HashMap<_, _> = newest
        .iter()
        .map(|(id, group, name)| ((GroupId(*group), name), JobId(*id)))
        .collect();
    for record in records.iter_mut() {
        let id = ids.get(&(record.group, &record.spec.name));
        record.id = *id.ok_or(DbErr::UnpackInsertId)?;
    }

    let links = records
        .iter()
        .flat_map(|record| job_rows::parent_rows(record));
    let links = Vec::from_iter(links);
    bulk::insert::<dependency::Entity>(db, links).await
}

pub async fn update(db: &impl Db, record: &JobRecord) -> Result<()> {
    let mut row = job_rows::to_row(db, record);
    if record.earlier_schedules.len() > 1 {
        let reached = cursor::Entity::find_by_id(record.id.0)
            .one(db)
            .await?
            .map_or(0, |row| row.revision);
        let passed = record
            .earlier_schedules
            .partition_point(|earlier| earlier.revision < reached);
        row.earlier_schedules =
            job_rows::earlier_schedules_column(&record.earlier_schedules[passed..]);
    }
    let row = row.into_active_model().reset_all();
    job::Entity::update_many()
        .set(row)
        .filter(job::Column::Id.eq(record.id.0))
        .exec(db)
        .await?;
    dependency::Entity::delete_many()
        .filter(dependency::Column::ChildId.eq(record.id.0))
        .exec(db)
        .await?;
    insert_parents(db, record).await
}

/// Notes what an apply declared of these jobs. That is no edit, so they keep their revisions.
pub async fn set_applied_enabled(db: &impl Db, jobs: &[JobId], enabled: bool) -> Result<()> {
    for jobs in jobs.chunks(CHUNK) {
        job::Entity::update_many()
            .col_expr(job::Column::AppliedEnabled, Expr::value(enabled))
            .filter(job::Column::Id.is_in(jobs.iter().map(|job| job.0)))
            .exec(db)
            .await?;
    }
    Ok(())
}

async fn insert_parents(db: &impl Db, record: &JobRecord) -> Result<()> {
    bulk::insert::<dependency::Entity>(db, job_rows::parent_rows(record)).await
}

/// Reads jobs, the oldest first unless the query says otherwise. The names of a job's group and
/// parents are looked up and not stored with the job, so that they can change.
pub(crate) async fn load(db: &impl Db, query: Select<job::Entity>) -> Result<Loaded> {
    let rows: Vec<job_rows::Row> = query
        .select_only()
        .columns(job_rows::READ_COLUMNS)
        .order_by_asc(job::Column::Id)
        .into_model()
        .all(db)
        .await?;
    let mut jobs = Vec::with_capacity(rows.len());
    let mut unreadable = BTreeSet::new();
    for row in rows {
        let id = row.id;
        match skip_unreadable_at(db, job::Column::Id, id, job_rows::from_row(db, row))? {
            Some(job) => jobs.push(job),
            None => _ = unreadable.insert(JobId(id)),
        }
    }
    for jobs in jobs.chunks_mut(CHUNK) {
        let groups = groups::names(db, jobs.iter().map(|job| job.group.0)).await?;
        for job in jobs.iter_mut() {
            job.spec.group = groups.get(&job.group.0).cloned().unwrap_or_default();
        }
        unreadable.extend(add_parents(db, jobs).await?);
    }
    jobs.retain(|job| !unreadable.contains(&job.id));
    Ok(Loaded { jobs, unreadable })
}

/// Like [`load`], but fails on a job that cannot be read.
async fn load_all(db: &impl Db, query: Select<job::Entity>) -> Result<Vec<JobRecord>> {
    Ok(load(&Strict(db), query).await?.jobs)
}

/// Gives the jobs that have an unreadable link to a parent. Without that link, such a job would
/// start too early.
async fn add_parents(db: &impl Db, jobs: &mut [JobRecord]) -> Result<Vec<JobId>> {
    let positions: HashMap<i32, usize> = jobs
        .iter()
        .enumerate()
        .map(|(position, job)| (job.id.0, position))
        .collect();
    let links = dependency::Entity::find()
        .filter(dependency::Column::ChildId.is_in(positions.keys().copied()))
        .order_by_asc(dependency::Column::Position)
        .all(db)
        .await?;
    let parents: Vec<_> = links.iter().map(|link| JobId(link.parent_id)).collect();
    let names = names(db, parents).await?;
    let mut incomplete = Vec::new();
    for link in links {
        let job = &mut jobs[positions[&link.child_id]];
        let Some(on) = skip_unreadable(db, &link, parse_word("outcome", &link.outcome))? else {
            incomplete.push(job.id);
            continue;
        };
        let parent = JobId(link.parent_id);
        job.parents.push((parent, on));
        let offset = job.offset_of(parent);
        job.spec.after.push(Parent {
            job: path(&names, parent),
            on,
            offset,
        });
    }
    Ok(incomplete)
}
