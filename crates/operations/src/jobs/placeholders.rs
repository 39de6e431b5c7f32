//! Ties the placeholders that name earlier jobs to those jobs: on saving, and when one is renamed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use onbeat_model::placeholder::{self, refers_to};
use onbeat_model::{Action, FieldError, InputError, JobId, JobSpec, OperationError};
use onbeat_records::{ChangedIds, JobRecord};
use onbeat_store::{self as store, Db};

use super::revision;
use crate::caller::Caller;
use crate::edit::Edit;

/// The `group/name` that jobs had before an edit renamed them, or their group.
pub(crate) type FormerPaths = HashMap<JobId, String>;

/// Returns an error for each placeholder that no run of the job could fill in, and notes the jobs
/// that the others name.
pub(super) async fn resolve(db: &impl Db, job: &mut JobRecord) -> store::Result<Vec<FieldError>> {
    let named = find_named(db, job, &FormerPaths::new()).await?;
    let spec = &job.spec;
    let each_shard_has_params = spec.shards == Some(spec.shard_params.len() as u32);
    let mut errors = Vec::new();
    for (field, template) in spec.templates() {
        // In a fan-out's own tasks, that placeholder stands for the item or for the counts.
        if placeholder::needs_shard_params(template)
            && !each_shard_has_params
            && !field.starts_with("fan_out")
        {
            errors.push(InputError::ShardParamsMissing.at(field));
        }
        let first_error = placeholder::result_uses(template).find_map(|result| {
            let candidates = match result.job {
                Some(name) => named.get(name).map_or(0, Vec::len),
                None => usize::from(result.is_optional || !job.parents.is_empty()),
            };
            let text = result.text.to_owned();
            match candidates {
                0 => Some(InputError::NoEarlierJob { text }),
                1 => None,
                _ => Some(InputError::AmbiguousJob { text }),
            }
        });
        errors.extend(first_error.map(|error| error.at(field)));
    }
    errors.dedup();
    job.named_jobs = BTreeSet::from_iter(named.into_values().flatten())
        .into_iter()
        .collect();
    Ok(errors)
}

/// Rewrites the placeholders that name the renamed jobs, which the edit has stored under their new
/// names. Each job that changes is audited in its own group.
pub(crate) async fn follow_renames(
    edit: &Edit,
    caller: &Caller,
    former: &FormerPaths,
) -> Result<ChangedIds, OperationError> {
    let db = &edit.db;
    let mut changed = ChangedIds::default();
    if former.is_empty() {
        return Ok(changed);
    }
    let later = descendants(former.keys().copied(), &store::jobs::edges(db).await?);
    for ids in Vec::from_iter(later).chunks(store::CHUNK) {
        for old in store::jobs::get_readable(db, ids.to_vec()).await? {
            changed.add(follow_renames_in(edit, caller, &old, former).await?);
        }
    }
    Ok(changed)
}

async fn follow_renames_in(
    edit: &Edit,
    caller: &Caller,
    old: &JobRecord,
    former: &FormerPaths,
) -> Result<ChangedIds, OperationError> {
    let db = &edit.db;
    let named = find_named(db, old, former).await?;
    let new_name = |name: &str| match named.get(name)?.as_slice() {
        [(_, path)] if !refers_to(name, path) => Some(path.clone()),
        _ => None,
    };
    let mut new_names = named.keys().filter_map(|name| new_name(name));
    if let Some(name) = new_names.find(|name| name.contains('}')) {
        let text = format!("${{parent.message:{name}}}");
        return Err(InputError::BadPlaceholder { text }.at("name").into());
    }
    let mut job = old.clone().revised(edit.now());
    job.spec
        .rewrite_templates(|template| placeholder::rename_jobs(template, new_name));
    if job.spec == old.spec {
        return Ok(ChangedIds::default());
    }
    job.named_jobs = BTreeSet::from_iter(named.into_values().flatten())
        .into_iter()
        .collect();
    revision::store_history(db, old, &mut job).await?;
    store::jobs::update(db, &job).await?;
    let entries = revision::audit_entries(edit.now(), caller, Action::UpdateJob, old, &job);
    store::audit::add_many(db, entries).await?;
    Ok(ChangedIds::of_job(&job))
}

/// For each name in the job's placeholders, finds the nearest earlier jobs that it can mean, with
/// their present paths. A job in `former` is known by the path that it has there.
async fn find_named(
    db: &impl Db,
    job: &JobRecord,
    former: &FormerPaths,
) -> store::Result<BTreeMap<String, Vec<(JobId, String)>>> {
    let mut unmatched = names_in(&job.spec);
    let mut named = BTreeMap::new();
    let mut generation: BTreeSet<JobId> = job.parents.iter().map(|(parent, _)| *parent).collect();
    let mut seen = generation.clone();
    while !unmatched.is_empty() && !generation.is_empty() {
        let ids = Vec::from_iter(generation);
        let names = store::jobs::names(db, ids.clone()).await?;
        for id in &ids {
            let path = store::jobs::path(&names, *id);
            let known_as = former.get(id).unwrap_or(&path);
            for name in unmatched.iter().filter(|name| refers_to(name, known_as)) {
                let jobs: &mut Vec<_> = named.entry((*name).to_owned()).or_default();
                jobs.push((*id, path.clone()));
            }
        }
        unmatched.retain(|name| !named.contains_key(*name));
        generation = &store::jobs::parents_of(db, &ids).await? - &seen;
        seen.extend(&generation);
    }
    Ok(named)
}

fn names_in(spec: &JobSpec) -> BTreeSet<&str> {
    let templates = spec.templates().into_iter();
    templates
        .flat_map(|(_, template)| placeholder::result_uses(template))
        .filter_map(|result| result.job)
        .collect()
}

/// `edges` are pairs of parent and child.
fn descendants(jobs: impl Iterator<Item = JobId>, edges: &[(JobId, JobId)]) -> BTreeSet<JobId> {
    let mut children = HashMap::<JobId, Vec<JobId>>::new();
    for (parent, child) in edges {
        children.entry(*parent).or_default().push(*child);
    }
    let mut found = BTreeSet::new();
    let mut unvisited = Vec::from_iter(jobs);
    while let Some(job) = unvisited.pop() {
        let children = children.remove(&job).unwrap_or_default();
        found.extend(&children);
        unvisited.extend(children);
    }
    found
}
