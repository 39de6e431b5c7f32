//! Lists, counts and searches jobs.

use std::collections::BTreeMap;

use crate::job_rows::list_items;
use onbeat_model::Tag;
use onbeat_model::{JobFilter, JobId, JobOrder, JobStatus, name_key};
use onbeat_records::{GroupScope, JobRecord};
use sea_orm::sea_query::{CaseStatement, Expr, Func};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect,
    QueryTrait, Select,
};

use crate::connection::Db;
use crate::error::Result;
use crate::jobs::{Loaded, existing, load, own_cursor};
use crate::reading::{Found, fill_page};
use crate::sql::{contains_text, in_scope};
use crate::tables::{cursor, group, job, job_failure};

const SLASHES: [char; 2] = ['/', '／'];

/// Lists a page of jobs. When the oldest come first, the filter's cursor is the last id of the
/// previous page. In any other order it is the number of rows to skip.
pub async fn list(
    db: &impl Db,
    groups: &GroupScope,
    filter: &JobFilter,
    limit: u64,
) -> Result<Vec<JobRecord>> {
    let query = matching(groups, filter);
    let cursor = Ord::max(filter.cursor.unwrap_or(0), 0);
    let query = match filter.sort {
        JobOrder::Oldest => query.filter(job::Column::Id.gt(cursor)),
        JobOrder::Newest => query.order_by_desc(job::Column::Id),
        JobOrder::Name => query.order_by_asc(job::Column::NameKey),
        JobOrder::Updated => query.order_by_desc(job::Column::UpdatedAt),
        JobOrder::Next => {
            let next = own_cursor(cursor::Column::NextAt);
            query.order_by_asc(Expr::from(Func::coalesce([
                Expr::from(next),
                Expr::value(i64::MAX),
            ])))
        }
    };
    let passed = if filter.sort == JobOrder::Oldest {
        0
    } else {
        cursor.unsigned_abs()
    };
    fill_page(limit, |asked| {
        let query = query.clone().offset(passed).limit(asked);
        async move {
            let Loaded { jobs, unreadable } = load(db, query).await?;
            Ok(Found {
                row_count: jobs.len() + unreadable.len(),
                records: jobs,
            })
        }
    })
    .await
}

/// Counts the jobs on all pages of a list.
pub async fn count(db: &impl Db, groups: &GroupScope, filter: &JobFilter) -> Result<u64> {
    let ids = matching(groups, filter)
        .select_only()
        .column(job::Column::Id);
    Ok(ids.into_tuple::<i32>().count(db).await?)
}

/// Finds up to `limit` of the groups' jobs that have a tag.
pub async fn tagged(
    db: &impl Db,
    groups: &GroupScope,
    tag: &str,
    limit: u64,
) -> Result<Vec<JobId>> {
    let ids: Vec<i32> = existing()
        .filter(in_scope(groups, job::Column::GroupId.into_expr()))
        .filter(has_tag(tag))
        .select_only()
        .column(job::Column::Id)
        .limit(limit)
        .into_tuple()
        .all(db)
        .await?;
    Ok(ids.into_iter().map(JobId).collect())
}

/// Lists the tags of the groups' jobs by name.
pub async fn tags(db: &impl Db, groups: &GroupScope) -> Result<Vec<Tag>> {
    let lists: Vec<(String, i64)> = existing()
        .filter(in_scope(groups, job::Column::GroupId.into_expr()))
        .filter(job::Column::Tags.is_not_null())
        .select_only()
        .column(job::Column::Tags)
        .column_as(job::Column::Id.count(), "jobs")
        .group_by(job::Column::Tags)
        .into_tuple()
        .all(db)
        .await?;
    let mut counts = BTreeMap::<&str, u64>::new();
    for (list, jobs) in &lists {
        for tag in list_items(list) {
            *counts.entry(tag).or_default() += jobs.unsigned_abs();
        }
    }
    let tag = |(name, jobs): (&str, u64)| Tag {
        name: name.to_owned(),
        jobs,
    };
    Ok(counts.into_iter().map(tag).collect())
}

/// Finds up to `limit` of the groups' jobs whose name has this part.
pub async fn named_like(
    db: &impl Db,
    groups: &GroupScope,
    part: &str,
    limit: u64,
) -> Result<Vec<JobId>> {
    let is_named = Condition::any()
        .add(contains_text(job::Column::NameKey, part))
        .add_option(has_path_like(part));
    let ids: Vec<i32> = existing()
        .filter(in_scope(groups, job::Column::GroupId.into_expr()))
        .filter(is_named)
        .select_only()
        .column(job::Column::Id)
        .limit(limit)
        .into_tuple()
        .all(db)
        .await?;
    Ok(ids.into_iter().map(JobId).collect())
}

/// Finds the jobs that a search most likely means: by id, by whole name, by part of the name, and then the others.
pub async fn best_matches(
    db: &impl Db,
    groups: &GroupScope,
    text: &str,
    limit: u64,
) -> Result<Vec<JobId>> {
    let after_group = text.split_once(SLASHES).map_or(text, |(_, name)| name);
    let has_id = job::Column::Id.is_in(as_id(text));
    let has_name = job::Column::NameKey.is_in([text, after_group].map(name_key));
    let rank = CaseStatement::new()
        .case(has_id, Expr::Constant(0.into()))
        .case(has_name, Expr::Constant(1.into()))
        .case(
            contains_text(job::Column::NameKey, after_group),
            Expr::Constant(2.into()),
        )
        .finally(Expr::Constant(3.into()));
    let ids: Vec<i32> = existing()
        .filter(in_scope(groups, job::Column::GroupId.into_expr()))
        .filter(is_found_by(text))
        .select_only()
        .column(job::Column::Id)
        .order_by_asc(Into::<Expr>::into(rank))
        .order_by_asc(job::Column::NameKey)
        .order_by_asc(job::Column::Id)
        .limit(limit)
        .into_tuple()
        .all(db)
        .await?;
    Ok(ids.into_iter().map(JobId).collect())
}

fn matching(groups: &GroupScope, filter: &JobFilter) -> Select<job::Entity> {
    let failing = job_failure::Entity::find()
        .select_only()
        .column(job_failure::Column::JobId)
        .into_query();
    existing()
        .filter(in_scope(groups, job::Column::GroupId.into_expr()))
        .apply_if(filter.search.as_deref(), |query, text| {
            query.filter(is_found_by(text))
        })
        .apply_if(filter.tag.as_deref(), |query, tag| {
            query.filter(has_tag(tag))
        })
        .apply_if(filter.status, |query, status| match status {
            JobStatus::Failing => query.filter(job::Column::Id.in_subquery(failing)),
            status => query.filter(job::Column::Enabled.eq(status == JobStatus::Started)),
        })
}

/// `tag` must be as [`Tag::validate`] gives it.
pub(crate) fn has_tag(tag: &str) -> Expr {
    contains_text(job::Column::Tags, &format!(",{tag},"))
}

fn is_found_by(text: &str) -> Condition {
    Condition::any()
        .add(contains_text(job::Column::SearchText, text))
        .add_option(has_path_like(text))
        .add_option(as_id(text).map(|id| job::Column::Id.eq(id)))
}

fn as_id(text: &str) -> Option<i32> {
    name_key(text).trim_start_matches('#').parse().ok()
}

/// Reads a text as `group/name`, each in part. A job's name may hold a slash too, so this is never the only reading.
fn has_path_like(text: &str) -> Option<Condition> {
    let (group, name) = text.split_once(SLASHES)?;
    let groups = group::Entity::find()
        .filter(contains_text(group::Column::NameKey, group))
        .select_only()
        .column(group::Column::Id)
        .into_query();
    let condition = Condition::all()
        .add(job::Column::GroupId.in_subquery(groups))
        .add(contains_text(job::Column::NameKey, name));
    Some(condition)
}
