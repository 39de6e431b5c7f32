//! Looks up groups, calendars and jobs by name within one edit, so that an edit of thousands of
//! jobs asks the database about each name once.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use onbeat_model::{Calendar, GroupId, JobId, name_key};
use onbeat_records::{GroupRecord, JobRecord};
use onbeat_store::{self as store, Db};

/// While a cache is in use, no group or calendar may be written, and each job that is written must
/// be passed to [`Self::insert_job`].
///
/// The maps are keyed by [`name_key`], and `None` records that nothing has the name.
#[derive(Default)]
pub(crate) struct NameCache {
    groups: HashMap<String, Option<Arc<GroupRecord>>>,
    calendars: HashMap<String, Option<Arc<Calendar>>>,
    secrets: HashMap<GroupId, Vec<String>>,
    /// Each job's id, and its name as it is spelt in the database.
    jobs: HashMap<(GroupId, String), Option<(JobId, String)>>,
    /// The names of new jobs that have not been inserted yet, and so have no id.
    reserved: HashSet<(GroupId, String)>,
}

impl NameCache {
    /// Reads the group's jobs whose names have these keys, and remembers which keys have no job.
    pub async fn load_jobs(
        &mut self,
        db: &impl Db,
        group: GroupId,
        keys: Vec<String>,
    ) -> store::Result<Vec<JobRecord>> {
        let jobs = store::jobs::named(db, group, &keys).await?;
        for key in keys {
            self.jobs.insert((group, key), None);
        }
        for job in &jobs {
            self.insert_job(job);
        }
        Ok(jobs)
    }

    /// Like [`Self::load_jobs`], but reads only ids and names.
    pub async fn load_names(
        &mut self,
        db: &impl Db,
        group: GroupId,
        keys: Vec<String>,
    ) -> store::Result<()> {
        let found = store::jobs::by_names(db, group, &keys).await?;
        self.jobs
            .extend(keys.into_iter().map(|key| ((group, key), None)));
        for (id, name) in found {
            self.jobs.insert((group, name_key(&name)), Some((id, name)));
        }
        Ok(())
    }

    pub fn reserve(&mut self, job: &JobRecord) {
        self.reserved.insert((job.group, name_key(&job.spec.name)));
    }

    pub fn is_reserved(&self, group: GroupId, name: &str) -> bool {
        self.reserved.contains(&(group, name_key(name)))
    }

    pub fn insert_job(&mut self, job: &JobRecord) {
        let key = (job.group, name_key(&job.spec.name));
        self.reserved.remove(&key);
        self.jobs.insert(key, Some((job.id, job.spec.name.clone())));
    }

    pub async fn group(
        &mut self,
        db: &impl Db,
        name: &str,
    ) -> store::Result<Option<Arc<GroupRecord>>> {
        if let Some(known) = self.groups.get(&name_key(name)) {
            return Ok(known.clone());
        }
        let found = store::groups::by_name(db, name).await?.map(Arc::new);
        self.groups.insert(name_key(name), found.clone());
        Ok(found)
    }

    /// Gives the names of the group's secrets.
    pub async fn secrets(&mut self, db: &impl Db, group: GroupId) -> store::Result<&[String]> {
        Ok(match self.secrets.entry(group) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(store::secrets::names(db, group).await?),
        })
    }

    pub async fn calendar(
        &mut self,
        db: &impl Db,
        name: &str,
    ) -> store::Result<Option<Arc<Calendar>>> {
        if let Some(known) = self.calendars.get(&name_key(name)) {
            return Ok(known.clone());
        }
        let found = store::calendars::get(db, name).await?.map(Arc::new);
        self.calendars.insert(name_key(name), found.clone());
        Ok(found)
    }

    pub async fn job(
        &self,
        db: &impl Db,
        group: GroupId,
        name: &str,
    ) -> store::Result<Option<(JobId, String)>> {
        match self.jobs.get(&(group, name_key(name))) {
            Some(known) => Ok(known.clone()),
            None => store::jobs::by_name(db, group, name).await,
        }
    }

    /// Finds the job at `group/name`. Returns its group, its id, and the path as it is spelt in the
    /// database.
    pub async fn job_at(
        &mut self,
        db: &impl Db,
        path: &str,
    ) -> store::Result<Option<(GroupId, JobId, String)>> {
        let (group, name) = path.split_once('/').unwrap_or_default();
        let Some(group) = self.group(db, group).await? else {
            return Ok(None);
        };
        let job = self.job(db, group.id, name).await?;
        Ok(job.map(|(id, name)| (group.id, id, format!("{}/{name}", group.name))))
    }
}
