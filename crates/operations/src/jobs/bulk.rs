//! Finds the jobs that a bulk change is for.

use std::collections::BTreeSet;

use onbeat_model::{BulkRequest, InputError, JobId, OperationError};
use onbeat_records::GroupScope;
use onbeat_store::Db;

use crate::caller::Caller;
use crate::lookup;

pub(super) const MAX_IDS: usize = 200;
const MAX_TAGGED: usize = 10_000;

/// Gives the ids in order. A tag stands for the jobs that the caller may see.
pub(super) async fn chosen_jobs(
    db: &impl Db,
    caller: &Caller,
    request: &BulkRequest,
) -> Result<Vec<JobId>, OperationError> {
    let ids = match &request.tag {
        Some(_) if !request.ids.is_empty() => {
            return Err(InputError::excludes("tag").at("ids").into());
        }
        Some(tag) => {
            // A blank group is a script's unset variable, and must not stand for every group.
            let groups = match &request.group {
                Some(name) => {
                    let group = lookup::group_named(db, caller, name, "group").await?;
                    GroupScope(Some(vec![group.id]))
                }
                None => caller.visible_groups(),
            };
            let (_, ids) = lookup::tagged_jobs(db, &groups, tag, MAX_TAGGED + 1).await?;
            if ids.len() > MAX_TAGGED {
                return Err(InputError::TooManyMatches { max: MAX_TAGGED }
                    .at("tag")
                    .into());
            }
            ids
        }
        None if request.group.is_some() => return Err(InputError::needs("tag").at("group").into()),
        None if request.ids.len() > MAX_IDS => {
            return Err(InputError::TooMany { max: MAX_IDS }.at("ids").into());
        }
        None => request.ids.clone(),
    };
    Ok(BTreeSet::from_iter(ids).into_iter().collect())
}
