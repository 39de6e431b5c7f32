//! What executors ask for. A group's token acts for that group alone.

use crate::batching::BatchReader;
use onbeat_model::Role;
use std::net::IpAddr;
use std::sync::Arc;

use onbeat_model::xxl::WEAK_TOKENS;
use onbeat_model::{Address, Door, GroupDraft, GroupId, InputError, OperationError, name_key};
use onbeat_protocol::link;
use onbeat_records::{Admission, Clock, Command, Dialect, GroupRecord, GroupScope, Report, Target};
use onbeat_store::{self as store, Store};

use crate::caller::Caller;
use crate::groups::Groups;
use crate::import::ForeignRuns;
use crate::runtime::Runtime;
use crate::secret;
use crate::workload::{Party, identify, pause};

/// Proof that an executor's token is valid, and for which groups.
pub struct ExecutorPass {
    token: String,
    /// This is `None` for the shared token, which is valid for every group.
    groups: Option<Vec<GroupRecord>>,
    origin: IpAddr,
}

/// Proof that an executor may open a link in a group.
pub struct LinkPass {
    pub admission: Admission,
    pub token: String,
    /// In whose name the link may set timers. Only a group's own token gives that right.
    pub timer_caller: Option<Caller>,
}

/// What a listening executor says when it registers or leaves.
pub struct Hello {
    pub group: String,
    pub address: String,
    /// Whether the executor also named its group in a header, as XXL-JOB's newest executors do.
    pub names_group_in_header: bool,
}

impl ExecutorPass {
    fn admission(&self, group: &GroupRecord) -> Admission {
        Admission {
            group: group.id,
            is_shared: self.groups.is_none(),
        }
    }

    /// Groups that share a token count as one.
    fn party(&self) -> Party {
        let group = self.groups.iter().flatten().map(|group| group.id).min();
        group.map_or(Party::SharedToken(self.origin), Party::Executors)
    }

    fn scope(&self) -> GroupScope {
        let ids = |groups: &Vec<GroupRecord>| groups.iter().map(|group| group.id).collect();
        GroupScope(self.groups.as_ref().map(ids))
    }
}

pub struct Executors {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) groups: Groups,
    pub(crate) foreign_runs: ForeignRuns,
    /// The token in the server's settings, which executors of every group may bring.
    pub(crate) shared_token: Option<String>,
    /// Finds the groups that admit a token.
    pub(crate) token_groups: BatchReader<String, Vec<GroupRecord>>,
}

impl Executors {
    /// An empty token is valid only for the groups that have been opened to executors without a
    /// token.
    pub async fn authenticate(
        &self,
        token: &str,
        from: IpAddr,
    ) -> Result<ExecutorPass, OperationError> {
        let pass = self.check_token(token, from).await?;
        identify(pass.party()).await?;
        Ok(pass)
    }

    async fn check_token(&self, token: &str, from: IpAddr) -> Result<ExecutorPass, OperationError> {
        let groups = if secret::matches(self.shared_token.as_deref(), token) {
            None
        } else {
            Some(
                self.token_groups
                    .get(token.to_owned())
                    .await?
                    .unwrap_or_default(),
            )
        };
        if groups.as_ref().is_some_and(Vec::is_empty) {
            return Err(OperationError::Unauthenticated);
        }
        Ok(ExecutorPass {
            token: token.to_owned(),
            groups,
            origin: from,
        })
    }

    /// Lets a group's [own token](Self::only_group) manage the jobs of the named group.
    pub async fn accept_group_token(
        &self,
        token: &str,
        group: &str,
        from: IpAddr,
    ) -> Result<Caller, OperationError> {
        let pass = self.check_token(token, from).await?;
        let own = self
            .only_group(&pass)
            .filter(|own| name_key(&own.name) == name_key(group));
        let own = own.ok_or(OperationError::Unauthenticated)?;
        identify(Party::GroupToken(own.id)).await?;
        Ok(Caller::with_group_token(own, Role::Editor, from))
    }

    /// Gives a group's own token the rights of a trigger there. The caller must be used for timers alone.
    pub async fn accept_for_timers(
        &self,
        token: &str,
        from: IpAddr,
    ) -> Result<Caller, OperationError> {
        let pass = self.check_token(token, from).await?;
        let own = self
            .only_group(&pass)
            .ok_or(OperationError::Unauthenticated)?;
        identify(Party::GroupToken(own.id)).await?;
        Ok(Caller::with_group_token(own, Role::Operator, from))
    }

    /// The group whose own token this is, if it is no other group's. A token that is shared, well known or only entered
    /// with an address does not tell which group is calling.
    fn only_group<'a>(&self, pass: &'a ExecutorPass) -> Option<&'a GroupRecord> {
        let owns_it = |group: &&GroupRecord| {
            group
                .own_tokens(self.clock.now())
                .any(|own| secret::matches(Some(own), &pass.token))
        };
        match Vec::from_iter(pass.groups.iter().flatten().filter(owns_it))[..] {
            [only] if !only.is_built_in() && !WEAK_TOKENS.contains(&&*pass.token) => Some(only),
            _ => None,
        }
    }

    /// Registers a listening executor, or takes its heartbeat. The shared token creates a group
    /// that does not exist yet.
    pub async fn register(&self, pass: &ExecutorPass, hello: Hello) -> Result<(), OperationError> {
        let address = Address::parse(&hello.address).map_err(|error| error.at("address"))?;
        let group = self.find_or_create_group(pass, &hello.group).await?;
        let dialect = if hello.names_group_in_header {
            Dialect::Trigger
        } else {
            Dialect::Run
        };
        let known_as = group.known_as(&address);
        let target = Target::listening(
            address,
            pass.token.clone(),
            hello.group.trim().to_owned(),
            dialect,
        );
        let command = Command::Register(pass.admission(&group), Box::new(target));
        self.store_and_share(group.id, &known_as, command).await
    }

    pub async fn deregister(
        &self,
        pass: &ExecutorPass,
        hello: Hello,
    ) -> Result<(), OperationError> {
        let address = Address::parse(&hello.address).map_err(|error| error.at("address"))?;
        let Some(group) = self.find_group(pass, &hello.group).await? else {
            return Ok(());
        };
        let known_as = group.known_as(&address);
        let command = Command::Deregister(group.id, address);
        self.store_and_share(group.id, &known_as, command).await
    }

    /// Checks that an executor may open a link in the group that it names.
    pub async fn admit_link(
        &self,
        pass: &ExecutorPass,
        hello: &link::Hello,
    ) -> Result<LinkPass, OperationError> {
        if hello.protocol != link::VERSION {
            let detail = format!(
                "The executor speaks version {} and this server {}; upgrade the older one.",
                hello.protocol,
                link::VERSION
            );
            return Err(InputError::unreadable(detail).at("protocol").into());
        }
        let group = self.find_or_create_group(pass, &hello.group).await?;
        if !group.listed.is_empty() {
            let detail = "It lists its executors by hand, and admits no others. \
                          Empty its addresses to use the link.";
            return Err(InputError::unreadable(detail).at("group").into());
        }
        let own = self.only_group(pass).filter(|own| own.id == group.id);
        Ok(LinkPass {
            timer_caller: own.map(|own| Caller::with_group_token(own, Role::Operator, pass.origin)),
            admission: pass.admission(&group),
            token: pass.token.clone(),
        })
    }

    /// Resolves once the results are stored. Results that are unknown, repeated or another group's
    /// are logged and ignored.
    pub async fn report(
        &self,
        pass: &ExecutorPass,
        reports: Vec<Report>,
    ) -> Result<(), OperationError> {
        let scope = pass.scope();
        let reports = self.foreign_runs.translate(reports, &scope).await?;
        pause(self.runtime.store_results(reports, scope)).await
    }

    /// Has the group's engine store a change of an executor, and tells the other servers.
    async fn store_and_share(
        &self,
        group: GroupId,
        executor: &Address,
        command: Command,
    ) -> Result<(), OperationError> {
        pause(async {
            self.runtime.command(group.into(), command).await?;
            self.runtime.share_executor(group, executor).await;
            Ok(())
        })
        .await
    }

    async fn find_or_create_group(
        &self,
        pass: &ExecutorPass,
        name: &str,
    ) -> Result<GroupRecord, OperationError> {
        match self.find_group(pass, name).await? {
            Some(group) if group.is_built_in() => Err(InputError::BuiltIn.at("group").into()),
            Some(group) => Ok(group),
            None => {
                let caller = Caller::administrator("", Door::Executor, pass.origin);
                let draft = GroupDraft {
                    name: name.to_owned(),
                    ..GroupDraft::default()
                };
                let created = self.groups.create(&caller, &draft).await;
                // A failure is no error if another executor of the same service has created the
                // group first.
                let group = self.find_group(pass, name).await?;
                group.ok_or_else(|| created.err().unwrap_or(OperationError::Unavailable))
            }
        }
    }

    /// Returns `None` if the pass is valid for every group, and no group has this name.
    async fn find_group(
        &self,
        pass: &ExecutorPass,
        name: &str,
    ) -> Result<Option<GroupRecord>, OperationError> {
        let Some(groups) = &pass.groups else {
            return Ok(store::groups::by_name(self.store.readers(), name).await?);
        };
        match groups
            .iter()
            .find(|group| name_key(&group.name) == name_key(name))
        {
            Some(group) => Ok(Some(group.clone())),
            None => Err(OperationError::Unauthenticated),
        }
    }
}
