//! The operations on files of definitions.

use onbeat_model::{Applied, ApplyOptions, Definitions, ExportQuery, OperationError};
use onbeat_records::Clock;
use onbeat_store::{self as store, Store};

use super::apply::{self, Apply};
use super::errors::DocumentErrors;
use super::{export, hints};
use crate::access::rules;
use crate::caller::Caller;
use crate::edit::Edits;
use crate::lookup;

pub struct DefinitionFiles {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) edits: Edits,
}

impl DefinitionFiles {
    /// Exports what the caller may see, as it is at one moment, sorted by name and without secrets.
    pub async fn export(
        &self,
        caller: &Caller,
        query: &ExportQuery,
    ) -> Result<Definitions, OperationError> {
        let db = self.store.read().await?;
        let scope = lookup::group_scope(&db, caller, query.group.as_deref()).await?;
        let mut definitions = export::read(&db, &scope).await?;
        // Channels and rules belong to the whole installation, and only an administrator could apply them.
        if caller.is_admin() && scope.0.is_none() {
            definitions.channels = export::read_channels(&db).await?;
            let rules = rules::list(&store::Strict(&db)).await?;
            definitions.sign_in_rules = Some(rules).filter(|rules| !rules.is_empty());
        }
        Ok(definitions)
    }

    /// Makes everything what its definition says, all or nothing.
    ///
    /// The caller needs the right to edit each job that is defined, and must be an administrator to
    /// change a group or a calendar, or to list channels or sign-in rules. A dry run does the same work, and is never committed.
    pub async fn apply(
        &self,
        caller: &Caller,
        definitions: Definitions,
        options: ApplyOptions,
    ) -> Result<Applied, OperationError> {
        caller.require_editor()?;
        let defined = definitions.count()?;
        let Definitions {
            calendars,
            channels,
            sign_in_rules,
            jobs,
            groups,
        } = definitions;
        let has_jobs = !jobs.is_empty();
        // Validation comes before the edit, for which all other edits wait.
        let validating = tokio::task::spawn_blocking(|| {
            let mut errors = DocumentErrors::default();
            (apply::validate_jobs(jobs, &mut errors), errors)
        });
        let (valid_jobs, errors) = validating.await.map_err(|_| OperationError::Unavailable)?;
        let hints = hints::of_jobs(
            self.store.readers(),
            &valid_jobs,
            &calendars,
            self.clock.now(),
        )
        .await?;

        let edit = self.edits.begin_large().await?;
        let mut apply = Apply::new(&edit, caller, errors).await?;
        apply.define_groups(&groups).await?;
        apply.define_calendars(&calendars).await?;
        apply.define_channels(&channels).await?;
        if let Some(rules) = &sign_in_rules {
            apply.define_sign_in_rules(rules).await?;
        }
        apply.define_jobs(valid_jobs).await?;
        if options.prune {
            apply
                .prune(&groups, has_jobs, options.discard_timers)
                .await?;
        }
        apply.check_calendars().await?;
        let written = apply.finish()?;

        let changes = written.changes;
        let declarations = written.declarations;
        if !options.dry_run && (!changes.is_empty() || declarations.has_news()) {
            declarations.store(&edit.db).await?;
            store::audit::add_many(&edit.db, written.entries).await?;
            edit.commit_and_sync(written.ids).await?;
        }
        Ok(Applied {
            changes,
            unchanged: defined - written.saved,
            left_stopped: declarations.left_stopped,
            left_started: declarations.left_started,
            hints,
        })
    }
}
