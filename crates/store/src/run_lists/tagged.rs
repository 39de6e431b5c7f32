//! Narrows a list to the runs of the jobs that have a tag.

use onbeat_model::JobId;
use onbeat_records::GroupScope;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, Select};

use super::Filter;
use crate::connection::Db;
use crate::error::Result;
use crate::job_lists::has_tag;
use crate::search::has_row;
use crate::sql::in_scope;
use crate::tables::{job, run};

/// Up to this many jobs are looked up one by one. The runs of more are met often enough among all runs.
const MAX_JOBS_LOOKED_UP: usize = 200;

#[derive(Clone)]
pub struct Tagged {
    /// It must be as `Tag::validate` gives it.
    pub tag: String,
    /// The jobs must be in these groups now. The tags of a job that has moved are not for its former group to see.
    pub groups: GroupScope,
}

impl Tagged {
    fn jobs(&self) -> Select<job::Entity> {
        job::Entity::find()
            .filter(has_tag(&self.tag))
            .filter(in_scope(&self.groups, job::Column::GroupId.into_expr()))
    }

    pub(super) fn of_run(&self) -> Expr {
        let is_its_job =
            Expr::col((job::Entity, job::Column::Id)).equals((run::Entity, run::Column::JobId));
        has_row(self.jobs().filter(is_its_job))
    }
}

impl Filter {
    pub async fn with_tag(mut self, db: &impl Db, tagged: Tagged) -> Result<Self> {
        if self.jobs().is_none() {
            let jobs: Vec<i32> = tagged
                .jobs()
                .select_only()
                .column(job::Column::Id)
                .limit(MAX_JOBS_LOOKED_UP as u64 + 1)
                .into_tuple()
                .all(db)
                .await?;
            if jobs.len() <= MAX_JOBS_LOOKED_UP {
                self.among_jobs = Some(jobs.into_iter().map(JobId).collect());
                return Ok(self);
            }
        }
        self.tagged = Some(tagged);
        Ok(self)
    }
}
