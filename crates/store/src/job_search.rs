//! Searches jobs field by field, and counts all that are found, without decoding any.

use std::ops::Range;

use onbeat_model::JobId;
use onbeat_records::GroupScope;
use sea_orm::sea_query::ExprTrait;
use sea_orm::{
    ColumnTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
};

use crate::connection::Db;
use crate::error::Result;
use crate::job_rows::SearchFields;
use crate::jobs::existing;
use crate::sql::{CHUNK, contains_text, in_scope};
use crate::stored::WITHOUT_SCHEDULE;
use crate::tables::job::{Column, Entity};

/// A job is found if each field contains all that is sought in it, in any letter case.
#[derive(Clone, Debug, Default)]
pub struct JobSearch {
    /// Whether the job is started and has a schedule.
    pub is_scheduled: Option<bool>,
    /// A job without a description is found by its name.
    pub description: Vec<String>,
    pub handler: Option<String>,
    pub owner: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct FoundJobs {
    /// How many jobs there are on all pages.
    pub total: usize,
    pub on_page: Vec<JobId>,
}

/// `page` gives positions among the jobs that are found, the newest first.
pub async fn find(
    db: &impl Db,
    groups: &GroupScope,
    search: &JobSearch,
    page: Range<usize>,
) -> Result<FoundJobs> {
    let mut jobs = existing()
        .filter(in_scope(groups, Column::GroupId.into_expr()))
        .apply_if(search.is_scheduled, |jobs, wanted| {
            let has_schedule = Column::Spec.not_like(WITHOUT_SCHEDULE);
            let is_scheduled = Column::Enabled.eq(true).and(has_schedule);
            jobs.filter(if wanted {
                is_scheduled
            } else {
                is_scheduled.not()
            })
        })
        .select_only()
        .column(Column::Id);
    if search.texts().next().is_none() {
        return page_of_all(db, jobs, page).await;
    }
    for text in search.texts() {
        jobs = jobs.filter(contains_text(Column::SearchText, text));
    }
    page_of_matches(db, jobs, &search.in_lower_case(), page).await
}

async fn page_of_all(db: &impl Db, jobs: Select<Entity>, page: Range<usize>) -> Result<FoundJobs> {
    let total = jobs.clone().into_tuple::<i32>().count(db).await? as usize;
    let page = page.start.min(total)..page.end.min(total);
    let ids: Vec<i32> = jobs
        .order_by_desc(Column::Id)
        .offset(page.start as u64)
        .limit(page.len() as u64)
        .into_tuple()
        .all(db)
        .await?;
    let on_page = ids.into_iter().map(JobId).collect();
    Ok(FoundJobs { total, on_page })
}

/// The `candidates` have the texts in some field. All fields share one column, which only Rust takes apart.
async fn page_of_matches(
    db: &impl Db,
    candidates: Select<Entity>,
    search: &JobSearch,
    page: Range<usize>,
) -> Result<FoundJobs> {
    let candidates = candidates
        .column(Column::SearchText)
        .order_by_desc(Column::Id)
        .limit(CHUNK as u64);
    let mut found = FoundJobs {
        total: 0,
        on_page: Vec::new(),
    };
    let mut before = None;
    loop {
        let older = candidates
            .clone()
            .apply_if(before, |jobs, id: i32| jobs.filter(Column::Id.lt(id)));
        let rows: Vec<(i32, String)> = older.into_tuple().all(db).await?;
        for (id, text) in &rows {
            before = Some(*id);
            if SearchFields::split(text).is_some_and(|fields| search.matches(&fields)) {
                if page.contains(&found.total) {
                    found.on_page.push(JobId(*id));
                }
                found.total += 1;
            }
        }
        if rows.len() < CHUNK {
            return Ok(found);
        }
    }
}

impl JobSearch {
    fn texts(&self) -> impl Iterator<Item = &String> {
        self.description
            .iter()
            .chain(&self.handler)
            .chain(&self.owner)
    }

    fn in_lower_case(&self) -> Self {
        let lower = |text: &String| text.to_lowercase();
        Self {
            is_scheduled: self.is_scheduled,
            description: self.description.iter().map(lower).collect(),
            handler: self.handler.as_ref().map(lower),
            owner: self.owner.as_ref().map(lower),
        }
    }

    fn matches(&self, job: &SearchFields) -> bool {
        let description = if job.description.trim().is_empty() {
            job.name
        } else {
            job.description
        };
        self.description
            .iter()
            .all(|part| description.contains(part))
            && self.handler.iter().all(|part| job.handler.contains(part))
            && self.owner.iter().all(|part| job.owner.contains(part))
    }
}
