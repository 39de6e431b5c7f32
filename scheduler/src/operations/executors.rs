//! What executors ask for. A group's token acts for that group alone.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use onbeat_model::{Address, AttemptId, Door, Flaw, GroupDraft, GroupId, Refusal, RunState, name_key};
use onbeat_protocol::link;

use super::{Caller, Scheduler};
use crate::engine::Report;
use crate::record::{Admission, GroupRecord, Target};
use crate::store::{groups, jobs, runs};
use crate::xxl::Dialect;
use crate::{LinkInput, LinkOutput, secret};

/// Proof that an executor's token is good, and for which groups.
pub struct ExecutorPass {
    token: String,
    /// None for the shared token, which is good for all.
    groups: Option<Vec<GroupRecord>>,
    origin: IpAddr,
}

/// What an executor says when it registers or leaves.
pub struct Hello {
    pub group: String,
    pub address: String,
    /// It also named its group in a header, as XXL-JOB's newest executors do.
    pub names_group_in_header: bool,
}

impl ExecutorPass {
    fn admission(&self, group: &GroupRecord) -> Admission {
        Admission { group: group.id, is_shared: self.groups.is_none() }
    }

    fn admits(&self) -> impl Fn(GroupId) -> bool + Clone + use<> {
        let ids = self.groups.as_ref().map(|groups| groups.iter().map(|group| group.id).collect::<Vec<_>>());
        move |group| ids.as_ref().is_none_or(|ids| ids.contains(&group))
    }
}

impl Scheduler {
    /// An empty token is good only for the groups that have been opened to executors without one.
    pub async fn accept_executor(&self, token: &str, from: IpAddr) -> Result<ExecutorPass, Refusal> {
        let groups = match secret::matches(self.0.executor_token.as_deref(), token) {
            true => None,
            false => Some(groups::by_token(self.0.store.readers(), token, self.now()).await?),
        };
        if groups.as_ref().is_some_and(Vec::is_empty) {
            return Err(Refusal::Unauthenticated);
        }
        Ok(ExecutorPass { token: token.to_owned(), groups, origin: from })
    }

    /// Registers an executor, or takes its heartbeat. The shared token creates a group that does not exist yet.
    pub async fn register_executor(&self, pass: &ExecutorPass, hello: Hello) -> Result<(), Refusal> {
        let address = Address::parse(&hello.address).map_err(|flaw| flaw.at("address"))?;
        let group = self.group_to_join(pass, &hello.group).await?;
        let dialect = if hello.names_group_in_header { Dialect::Trigger } else { Dialect::Run };
        let target = Target::listening(address, pass.token.clone(), hello.group.trim().to_owned(), dialect);
        let admission = pass.admission(&group);
        self.0.engine.ask(move |engine| engine.register(admission, target)).await?
    }

    pub async fn deregister_executor(&self, pass: &ExecutorPass, hello: Hello) -> Result<(), Refusal> {
        let address = Address::parse(&hello.address).map_err(|flaw| flaw.at("address"))?;
        let Some(group) = self.group_of(pass, &hello.group).await? else { return Ok(()) };
        self.0.engine.ask(move |engine| engine.deregister(group.id, &address)).await
    }

    /// Registers an executor on the native link. Both halves must be kept for as long as the link is up.
    pub async fn open_link(
        &self,
        pass: &ExecutorPass,
        hello: link::Hello,
    ) -> Result<(LinkInput, LinkOutput), Refusal> {
        let refuse = |field, detail: String| Err(Flaw::Unreadable { detail }.at(field).into());
        if hello.protocol != link::VERSION {
            return refuse(
                "protocol",
                format!(
                    "The executor speaks version {} and this server {}; upgrade the older one.",
                    hello.protocol,
                    link::VERSION
                ),
            );
        }
        let group = self.group_to_join(pass, &hello.group).await?;
        if !group.listed.is_empty() {
            return refuse(
                "group",
                "It lists its executors by hand, and admits no others. Empty its addresses to use the link."
                    .to_owned(),
            );
        }
        self.attach(pass.admission(&group), pass.token.clone(), hello).await
    }

    /// Resolves once the results are stored. Unknown, repeated and foreign ones are passed over.
    pub async fn report_results(&self, pass: &ExecutorPass, reports: Vec<Report>) -> Result<(), Refusal> {
        self.take_results(reports, pass.admits(), |_| ()).await
    }

    /// Gives each result its `receipt` as soon as it is stored or passed over.
    pub(crate) async fn take_results(
        &self,
        reports: Vec<Report>,
        admits: impl Fn(GroupId) -> bool + Clone + Send + Sync + 'static,
        receipt: impl Fn(AttemptId) + Clone + Send + 'static,
    ) -> Result<(), Refusal> {
        let mut prompt: BTreeSet<_> = reports.iter().map(|report| report.attempt).collect();
        let (may_report, prompt_receipt) = (admits.clone(), receipt.clone());
        let on_stored = move |late: &Vec<Report>| {
            late.iter().for_each(|report| _ = prompt.remove(&report.attempt));
            prompt.into_iter().for_each(prompt_receipt);
        };
        let late = self.0.engine.ask_then(|engine| engine.report(reports, may_report), on_stored).await?;
        let attempts: Vec<_> = late.iter().map(|report| report.attempt).collect();
        if !late.is_empty() {
            // A task of its own, so that a caller who hangs up cannot release the turn before the commit.
            tokio::spawn(self.clone().report_late(late, admits))
                .await
                .unwrap_or(Err(Refusal::Unavailable))?;
        }
        attempts.into_iter().for_each(receipt);
        Ok(())
    }

    async fn report_late(
        self,
        reports: Vec<Report>,
        admits: impl Fn(GroupId) -> bool,
    ) -> Result<(), Refusal> {
        let _turn = self.0.look_backs.lock().await;
        let mut reports: BTreeMap<_, _> =
            reports.into_iter().rev().map(|report| (report.attempt, report)).collect();
        let (db, mut amendments) = (self.0.store.read().await?, Vec::new());
        for run in runs::of_attempts(&db, &reports.keys().copied().collect::<Vec<_>>()).await? {
            let lost =
                run.attempts.iter().filter(|attempt| attempt.state() == RunState::Lost && admits(run.group));
            let late: Vec<_> = lost.filter_map(|attempt| reports.remove(&attempt.id)).collect();
            if !late.is_empty() {
                amendments.extend(jobs::get(&db, run.job).await?.map(|job| (job, run, late)));
            }
        }
        drop(db);
        if amendments.is_empty() {
            return Ok(());
        }
        self.0
            .engine
            .ask(|engine| amendments.into_iter().for_each(|(job, run, late)| engine.amend(job, run, late)))
            .await
    }

    async fn group_to_join(&self, pass: &ExecutorPass, name: &str) -> Result<GroupRecord, Refusal> {
        match self.group_of(pass, name).await? {
            Some(group) if group.is_built_in() => Err(Flaw::BuiltIn.at("group").into()),
            Some(group) => Ok(group),
            None => {
                let draft = GroupDraft { name: name.to_owned(), ..GroupDraft::default() };
                let created =
                    self.create_group(&Caller::administrator("", Door::Executor, pass.origin), &draft).await;
                // Another executor of the same service may have got there first.
                self.group_of(pass, name).await?.ok_or_else(|| created.err().unwrap_or(Refusal::Unavailable))
            }
        }
    }

    /// None if the pass is good for any group, and there is none of this name.
    async fn group_of(&self, pass: &ExecutorPass, name: &str) -> Result<Option<GroupRecord>, Refusal> {
        let Some(own) = &pass.groups else { return Ok(groups::by_name(self.0.store.readers(), name).await?) };
        own.iter()
            .find(|group| name_key(&group.name) == name_key(name))
            .cloned()
            .map(Some)
            .ok_or(Refusal::Unauthenticated)
    }
}
