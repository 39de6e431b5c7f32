//! What tests do through the operations, as an administrator.

use onbeat_model::{Job, JobId, Run, RunFilter, RunId, TriggerRequest};
use onbeat_protocol::link::Task;
use onbeat_simulation::{Start, job_draft};
use serde_json::Value;

use super::server::{Server, World};

/// Calls an operation as an administrator, and gives its result: `as_admin!(world.jobs.stop(job))`.
macro_rules! as_admin {
    ($world:ident.$service:ident.$operation:ident($($argument:expr),*)) => {{
        let task = $world.spawn(move |operations, caller| async move {
            operations.$service.$operation(&caller, $($argument),*).await
        });
        $world.serve(task)
    }};
}

pub(crate) use as_admin;

pub trait Admin {
    /// Creates the job that [`job_draft`] describes.
    fn job(&mut self, name: &str, settings: Value) -> JobId;

    /// Replaces all of a job's settings with those that [`job_draft`] describes.
    fn edit(&mut self, job: JobId, name: &str, settings: Value) -> Job;

    /// Triggers a run with parameters of its own, and lets everything happen that takes no time.
    fn trigger_with(&mut self, job: JobId, params: &str) -> RunId;

    /// For each start of the job so far: its handler, script or URL, a space, and its parameters.
    fn work_of(&self, job: JobId) -> Vec<String>;

    /// Triggers a run, and lets everything happen that takes no time.
    fn trigger(&mut self, job: JobId) -> RunId;

    /// Commits first, so that the run includes the changes that the engine has deferred.
    fn run(&mut self, id: RunId) -> Run;

    /// Commits, and gives the job's runs that have fallen due, oldest first.
    fn runs(&mut self, job: JobId) -> Vec<Run>;
}

impl Admin for World {
    fn job(&mut self, name: &str, settings: Value) -> JobId {
        let draft = job_draft(name, settings);
        as_admin!(self.jobs.create(&draft)).unwrap().id
    }

    fn edit(&mut self, job: JobId, name: &str, settings: Value) -> Job {
        let draft = job_draft(name, settings);
        as_admin!(self.jobs.update(job, &draft)).unwrap()
    }

    fn trigger_with(&mut self, job: JobId, params: &str) -> RunId {
        let request = TriggerRequest {
            executor: None,
            traceparent: None,
            params: Some(params.to_owned()),
            idempotency_key: None,
            scheduled_at: None,
            zone: None,
        };
        let run = as_admin!(self.runs.trigger(job, &request)).unwrap();
        self.settle();
        run.id
    }

    fn work_of(&self, job: JobId) -> Vec<String> {
        let describe = |start: &Start| {
            let task = match &start.order.task {
                Task::Handler(name) => name,
                Task::Script(script) => &script.source,
                Task::Http(call) => &call.url,
            };
            format!("{task} {}", start.order.params)
        };
        self.starts_of(job).into_iter().map(describe).collect()
    }

    fn trigger(&mut self, job: JobId) -> RunId {
        let run = as_admin!(self.runs.trigger(job, &TriggerRequest::default())).unwrap();
        self.settle();
        run.id
    }

    fn run(&mut self, id: RunId) -> Run {
        self.commit();
        as_admin!(self.runs.get(id)).unwrap()
    }

    fn runs(&mut self, job: JobId) -> Vec<Run> {
        self.commit();
        let filter = RunFilter {
            job: Some(job),
            limit: Some(1000),
            ..RunFilter::default()
        };
        let page = as_admin!(self.runs.list(&filter)).unwrap();
        assert_eq!(page.next, None);
        let oldest_first = page.items.into_iter().rev();
        oldest_first
            .filter(|run| run.scheduled_at <= self.now())
            .collect()
    }
}
