//! Builds the services, and gives each the handles that it uses.

use crate::secrets::Secrets;
use crate::timers::Timers;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use onbeat_records::Clock;
use onbeat_store::Store;

use crate::access::{
    Auth, CompanySignIn, PasswordHasher, PersonalTokens, Rules, SignInSettings, Users,
};
use crate::alarms::{Alarms, Channels, Silences};
use crate::audit::AuditLog;
use crate::batching::BatchReader;
use crate::calendars::Calendars;
use crate::dashboard::Dashboard;
use crate::definitions::DefinitionFiles;
use crate::edit::Edits;
use crate::executors::Executors;
use crate::groups::Groups;
use crate::holds::Holds;
use crate::import::{ForeignRuns, Imports};
use crate::jobs::Jobs;
use crate::metrics::Metrics;
use crate::runs::{Logs, Runs, TriggerReads};
use crate::runtime::Runtime;
use crate::servers::Servers;

/// The tokens that the server's settings give.
#[derive(Clone, Default)]
pub struct ServerTokens {
    /// Whoever brings this token to REST is an administrator.
    pub api: Option<String>,
    /// Executors of every group may bring this token.
    pub executor: Option<String>,
}

/// All services behind one pointer, so that a door can clone it for each request:
/// `operations.jobs.create(&caller, &draft)`.
#[derive(Clone)]
pub struct Operations(Arc<Services>);

pub struct Services {
    pub alarms: Alarms,
    pub audit: AuditLog,
    pub auth: Auth,
    pub calendars: Calendars,
    pub channels: Channels,
    pub company_sign_in: CompanySignIn,
    pub dashboard: Dashboard,
    pub definitions: DefinitionFiles,
    pub executors: Executors,
    pub groups: Groups,
    pub holds: Holds,
    pub imports: Imports,
    pub jobs: Jobs,
    pub logs: Logs,
    pub metrics: Metrics,
    pub runs: Runs,
    pub secrets: Secrets,
    pub servers: Servers,
    pub sign_in_rules: Rules,
    pub silences: Silences,
    pub timers: Timers,
    pub tokens: PersonalTokens,
    pub users: Users,
}

impl Deref for Operations {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.0
    }
}

impl Operations {
    pub fn new(
        store: Store,
        runtime: Arc<dyn Runtime>,
        clock: Clock,
        tokens: &ServerTokens,
        sign_in: &SignInSettings,
    ) -> Self {
        let executor_token = unless_blank(tokens.executor.as_deref());
        let hasher = PasswordHasher::new();
        let company_sign_in = CompanySignIn::new(store.clone(), clock.clone(), sign_in.clone());
        let edits = Edits {
            store: store.clone(),
            clock: clock.clone(),
            runtime: runtime.clone(),
        };
        let foreign_runs = ForeignRuns {
            store: store.clone(),
            runtime: runtime.clone(),
        };
        let groups = Groups {
            store: store.clone(),
            clock: clock.clone(),
            runtime: runtime.clone(),
            edits: edits.clone(),
        };
        let servers = Servers {
            store: store.clone(),
            clock: clock.clone(),
            runtime: runtime.clone(),
        };
        Self(Arc::new(Services {
            alarms: Alarms {
                store: store.clone(),
                clock: clock.clone(),
                runtime: runtime.clone(),
            },
            audit: AuditLog {
                store: store.clone(),
            },
            auth: Auth {
                store: store.clone(),
                clock: clock.clone(),
                edits: edits.clone(),
                hasher: hasher.clone(),
                api_token: unless_blank(tokens.api.as_deref()),
                personal_tokens: BatchReader::new(store.clone(), |store, values| async move {
                    onbeat_store::tokens::with_owners(store.readers(), values).await
                }),
                throttle: Mutex::default(),
                company: company_sign_in.clone(),
            },
            calendars: Calendars {
                store: store.clone(),
                clock: clock.clone(),
                edits: edits.clone(),
            },
            channels: Channels {
                store: store.clone(),
                clock: clock.clone(),
                runtime: runtime.clone(),
                edits: edits.clone(),
            },
            company_sign_in,
            dashboard: Dashboard {
                store: store.clone(),
                clock: clock.clone(),
                runtime: runtime.clone(),
            },
            definitions: DefinitionFiles {
                store: store.clone(),
                clock: clock.clone(),
                edits: edits.clone(),
            },
            executors: Executors {
                foreign_runs: foreign_runs.clone(),
                store: store.clone(),
                clock: clock.clone(),
                runtime: runtime.clone(),
                groups: groups.clone(),
                shared_token: executor_token.clone(),
                token_groups: BatchReader::new(
                    (store.clone(), clock.clone()),
                    |(store, clock), tokens: Vec<String>| async move {
                        let mut found = std::collections::HashMap::new();
                        for token in tokens {
                            let groups = onbeat_store::groups::by_token(
                                store.readers(),
                                &token,
                                clock.now(),
                            )
                            .await?;
                            found.insert(token, groups);
                        }
                        Ok(found)
                    },
                ),
            },
            groups,
            holds: Holds {
                store: store.clone(),
                clock: clock.clone(),
                edits: edits.clone(),
            },
            imports: Imports {
                foreign_runs,
                store: store.clone(),
                clock: clock.clone(),
                edits: edits.clone(),
                hasher: hasher.clone(),
                executor_token,
            },
            jobs: Jobs::new(store.clone(), clock.clone(), edits.clone()),
            logs: Logs {
                store: store.clone(),
                clock: clock.clone(),
                runtime: runtime.clone(),
            },
            metrics: Metrics {
                store: store.clone(),
                clock: clock.clone(),
                servers: servers.clone(),
            },
            timers: Timers::new(store.clone(), clock.clone(), runtime.clone()),
            runs: Runs {
                trigger_reads: TriggerReads::new(&store),
                store: store.clone(),
                clock: clock.clone(),
                runtime,
            },
            secrets: Secrets {
                store: store.clone(),
                edits: edits.clone(),
            },
            servers,
            sign_in_rules: Rules {
                store: store.clone(),
                edits: edits.clone(),
                settings: sign_in.clone(),
            },
            silences: Silences {
                store: store.clone(),
                clock,
                edits: edits.clone(),
            },
            tokens: PersonalTokens {
                store: store.clone(),
                edits: edits.clone(),
            },
            users: Users {
                store,
                edits,
                hasher,
            },
        }))
    }
}

/// A blank token counts as unset, because it would match a request that has no token.
fn unless_blank(token: Option<&str>) -> Option<String> {
    token
        .map(str::trim)
        .filter(|token| !token.is_empty())
        .map(str::to_owned)
}
