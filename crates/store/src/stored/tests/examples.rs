//! A full and a minimal example of each record, which together have every variant.
//!
//! The examples of a form are the lines of its golden file, in order. New ones go at the end.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use onbeat_model::placeholder::EarlierResult;
use onbeat_model::*;
use onbeat_records::*;

/// The scheduled time of the example runs, and so many milliseconds after it.
pub(crate) fn at(millis: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::milliseconds(1_800_000_000_000 + millis)
}

fn address() -> Address {
    Address::from_stored("http://10.0.0.7:9999/")
}

fn log_key() -> LogKey {
    LogKey {
        attempt: AttemptId(77),
        time: at(-9),
    }
}

fn results() -> Vec<EarlierResult> {
    vec![EarlierResult {
        job: "billing/collect".into(),
        job_id: None,
        message: "完成 \"3\"\n".into(),
    }]
}

pub(crate) fn schedules() -> Vec<Schedule> {
    let plain = |cadence| Schedule {
        cadence,
        zone: Zone::UTC,
        start: None,
        end: None,
        spread: None,
        calendar: None,
    };
    vec![
        plain(Cadence::Every(Span::seconds(10))),
        plain(Cadence::Delay(Span::from_millis(1500))),
        plain(Cadence::At(at(250))),
        Schedule {
            cadence: Cadence::Cron("0 0 2 * * ?".parse().unwrap()),
            zone: "Asia/Shanghai".parse().unwrap(),
            start: Some(at(0)),
            end: Some(at(1000)),
            spread: Some(Span::seconds(60)),
            calendar: Some("Office".into()),
        },
    ]
}

pub(super) fn earlier_schedules() -> Vec<EarlierSchedule> {
    vec![EarlierSchedule {
        revision: 3,
        schedule: schedules().remove(0),
        since: at(1),
        from: at(2),
        until: at(3),
    }]
}

pub(super) fn tasks() -> Vec<Task> {
    vec![
        Task::Handler("settle".into()),
        Task::Script(Script {
            language: ScriptLanguage::Python,
            source: "print(1)\n".into(),
        }),
        Task::Http(Box::new(HttpTask {
            method: Method::Get,
            url: "https://example.com/".into(),
            headers: BTreeMap::new(),
            secret_headers: BTreeMap::new(),
            body: String::new(),
            expect_status: Vec::new(),
            timeout: None,
        })),
        Task::Http(Box::new(HttpTask {
            method: Method::Post,
            url: "https://example.com/run".into(),
            headers: [("Accept".into(), "text/plain".into())].into(),
            secret_headers: [("Authorization".into(), Secret(Some("Bearer hidden".into())))].into(),
            body: "{}".into(),
            expect_status: vec![200, 404],
            timeout: Some(Span::seconds(5)),
        })),
    ]
}

pub(crate) fn jobs() -> Vec<JobSpec> {
    vec![
        JobSpec {
            fan_out: None,
            timer_concurrency: None,
            tags: Names::default(),
            secrets: Names::default(),
            labels: Labels::NONE,
            canary: None,
            priority: Priority::Normal,
            group: String::new(),
            name: "settle".into(),
            description: String::new(),
            owner: String::new(),
            enabled: false,
            schedule: None,
            task: tasks().remove(0),
            params: String::new(),
            route: Route::RoundRobin,
            shards: None,
            shard_params: BTreeMap::new(),
            overlap: Overlap::Queue,
            overlap_scope: OverlapScope::Cluster,
            queue_limit: 1,
            misfire: Misfire::Skip,
            timeout: None,
            retries: 0,
            retry_delay: Span::ZERO,
            retry_backoff: Backoff::Fixed,
            retry_max_delay: Span::ZERO,
            after: Vec::new(),
            join: Join::Any,
            retention: None,
            failure_retention: None,
            alarm: AlarmSpec::default(),
            period: None,
        },
        JobSpec {
            fan_out: None,
            timer_concurrency: None,
            tags: Names::default(),
            secrets: Names::default(),
            labels: Labels::NONE,
            canary: None,
            priority: Priority::Normal,
            group: "billing".into(),
            name: "Report".into(),
            description: "日报".into(),
            owner: "Ada".into(),
            enabled: true,
            schedule: schedules().pop(),
            task: tasks().remove(3),
            params: "day=1".into(),
            route: Route::Broadcast,
            shards: Some(11),
            shard_params: [(0, "north".into()), (10, "south".into())].into(),
            overlap: Overlap::Replace,
            overlap_scope: OverlapScope::Executor,
            queue_limit: 7,
            misfire: Misfire::All,
            timeout: Some(Span::seconds(30)),
            retries: 2,
            retry_delay: Span::from_millis(500),
            retry_backoff: Backoff::Exponential,
            retry_max_delay: Span::seconds(600),
            after: vec![Parent {
                job: "billing/collect".into(),
                on: Outcome::Either,
                offset: None,
            }],
            join: Join::All,
            retention: Some(Span::days(1)),
            failure_retention: Some(Span::days(2)),
            alarm: AlarmSpec {
                email: vec!["ada@example.com".into()],
                channels: vec!["On-call".into()],
                expected_duration: Some(Span::seconds(20)),
                success_within: Some(Span::days(3)),
                pause_after: Some(4),
                remind_every: Some(Span::seconds(900)),
            },
            period: None,
        },
    ]
}

pub(super) fn fan_out_jobs() -> Vec<JobSpec> {
    let fan_out = |then, concurrency, tolerate| JobSpec {
        fan_out: Some(Box::new(FanOut {
            task: tasks().remove(0),
            then,
            concurrency,
            tolerate,
        })),
        timer_concurrency: concurrency,
        ..jobs().remove(0)
    };
    vec![
        fan_out(None, None, Tolerance::NONE),
        fan_out(None, None, Tolerance::Count(3)),
        fan_out(
            Some(tasks().remove(1)),
            Some(20),
            Tolerance::PerMillion(15_000),
        ),
    ]
}

pub(super) fn targeted_job() -> JobSpec {
    JobSpec {
        tags: vec!["oracle".to_owned(), "夜间".to_owned()].into(),
        secrets: vec!["KEY".to_owned()].into(),
        labels: Labels::parse("zone=sh").unwrap(),
        canary: Some(Box::new(Canary {
            labels: Labels::parse("track=canary").unwrap(),
            share: 10,
        })),
        priority: Priority::High,
        ..jobs().remove(0)
    }
}

pub(super) fn labelled_executor() -> ExecutorRecord {
    let mut executor = executors().remove(1);
    let offer = executor.target.offer.as_mut().unwrap();
    offer.secrets = true;
    offer.labels = Labels::parse("zone=sh").unwrap();
    offer.reserved = true;
    executor
}

pub(super) fn targeted_run() -> RunFacts {
    RunFacts {
        executors: vec!["link://worker".to_owned()].into(),
        trace: Some(Box::new(TraceParent {
            trace_id: 1,
            span_id: 2,
            is_sampled: true,
        })),
        ..run_facts().remove(0)
    }
}

pub(super) fn timers() -> Vec<TimerFacts> {
    let pending = TimerFacts {
        state: TimerState::Pending,
        at: at(0),
        expires: None,
        set_at: at(-5),
        is_command: false,
        run: None,
    };
    vec![
        pending,
        TimerFacts {
            state: TimerState::Fired,
            at: at(-2),
            expires: Some(at(9)),
            is_command: true,
            run: Some(RunId(4)),
            ..pending
        },
    ]
}

pub(crate) fn script() -> ScriptVersion {
    ScriptVersion {
        version: 2,
        language: ScriptLanguage::Shell,
        source: "echo 1\n".into(),
        note: "second".into(),
        author: "ada".into(),
        saved_at: at(5),
    }
}

pub(crate) fn calendars() -> Vec<Calendar> {
    vec![
        Calendar {
            name: "Never".into(),
            weekdays: BTreeSet::new(),
            excluded: BTreeSet::new(),
            working: BTreeSet::new(),
            windows: Vec::new(),
            revision: 1,
        },
        Calendar {
            name: "Office".into(),
            weekdays: [Day::Mon, Day::Fri].into(),
            excluded: ["2027-10-01".parse().unwrap()].into(),
            working: ["2027-10-09".parse().unwrap()].into(),
            windows: vec![Window {
                from: "22:00:00".parse().unwrap(),
                to: "02:30:00".parse().unwrap(),
            }],
            revision: 4,
        },
    ]
}

pub(super) fn reasons() -> Vec<Reason> {
    vec![
        Reason::Missed {
            count: 7,
            until: at(8),
        },
        Reason::Overlap {
            blocked_by: RunId(9),
        },
        Reason::QueueFull { limit: 3 },
        Reason::AllBusy,
        Reason::Replaced { by: RunId(10) },
        Reason::Cancelled { by: "ada".into() },
        Reason::JobStopped,
        Reason::JobPaused,
        Reason::JobDeleted,
        Reason::JobMoved,
        Reason::NoExecutor,
        Reason::UnknownHandler {
            known: vec!["settle".into()],
        },
        Reason::NoExecutorFor { language: None },
        Reason::NoExecutorFor {
            language: Some(ScriptLanguage::Php),
        },
        Reason::ScriptsNotAllowed,
        Reason::LinkLost,
        Reason::Unreachable,
        Reason::Refused {
            detail: "busy".into(),
            diagnosis: None,
        },
        Reason::Refused {
            detail: "No scripts".into(),
            diagnosis: Some(Box::new(Diagnosis::NoScripts)),
        },
        Reason::TimedOut {
            after: Span::seconds(30),
        },
        Reason::NoResult,
        Reason::ExecutorSilent,
        Reason::InDoubt,
        Reason::NoValue {
            placeholder: "${parent.json}".into(),
        },
        Reason::ResultCut {
            placeholder: "${parent.json}".into(),
        },
        Reason::ParamsTooLong,
        Reason::TaskUnknown,
        Reason::Held {
            hold: HoldId(3),
            count: 2,
            until: Time::UNIX_EPOCH,
        },
        Reason::Restored {
            hold: HoldId(3),
            count: 2,
            until: Time::UNIX_EPOCH,
        },
        Reason::MarkedSucceeded {
            by: "admin".into(),
            note: "Loaded by hand".into(),
            was: RunState::Failed,
        },
        Reason::NoExecutorForItems,
        Reason::NoList,
        Reason::TooManyItems { max: 9 },
        Reason::BadItem {
            detail: "why".into(),
        },
        Reason::FirstTaskFailed,
        Reason::ItemsEnded {
            total: 9,
            failed: 2,
            tolerated: 1,
        },
        Reason::TimerExpired,
        Reason::NoExecutorWithLabel {
            label: "zone=sh".into(),
        },
        Reason::AllReserved,
        Reason::NamedExecutorAway {
            executors: vec!["link://worker".into()],
        },
        Reason::NoExecutorForSecrets,
        Reason::SecretMissing { name: "KEY".into() },
    ]
}

pub(super) fn shards() -> Vec<Shards> {
    vec![
        Shards::Undecided,
        Shards::Single,
        Shards::Fixed(2),
        Shards::OnePerExecutor(3),
        Shards::Rerun(4),
    ]
}

pub(super) fn phases() -> Vec<Phase> {
    vec![
        Phase::Waiting,
        Phase::Assigned,
        Phase::Sending,
        Phase::InDoubt,
        Phase::Running,
        Phase::Ended(RunState::TimedOut),
        Phase::AwaitingItems,
    ]
}

pub(crate) fn run_facts() -> Vec<RunFacts> {
    let minimal = RunFacts {
        executors: Default::default(),
        trace: None,
        fan_out: None,
        timer: None,
        trigger: Trigger::Schedule,
        zone: Zone::UTC,
        due_at: at(0),
        params: String::new(),
        has_given_params: false,
        has_literal_params: false,
        task_version: 0,
        is_original: false,
        shards: Shards::Single,
        judged: false,
        paced: false,
        halted: false,
        lineage: None,
        rerun_of: None,
        dating: Dating::Dated,
        backfill: None,
    };
    vec![
        minimal.clone(),
        RunFacts {
            executors: Default::default(),
            trace: None,
            fan_out: None,
            timer: None,
            trigger: Trigger::Parent,
            zone: "Europe/Berlin".parse().unwrap(),
            due_at: at(-40),
            params: "day=1".into(),
            has_given_params: false,
            has_literal_params: false,
            task_version: 0,
            is_original: false,
            shards: Shards::Fixed(2),
            judged: true,
            paced: true,
            halted: true,
            lineage: Some(Box::new(Lineage {
                chain: RunId(1),
                origin: JobId(2),
                parents: vec![RunId(3)],
                results: results(),
                merged: Vec::new(),
            })),
            rerun_of: Some(RunId(4)),
            dating: Dating::Dated,
            backfill: None,
        },
        RunFacts {
            judged: true,
            ..minimal.clone()
        },
        RunFacts {
            paced: true,
            ..minimal.clone()
        },
        RunFacts {
            has_given_params: true,
            has_literal_params: false,
            task_version: 3,
            is_original: true,
            lineage: Some(Box::new(Lineage {
                chain: RunId(1),
                origin: JobId(2),
                parents: Vec::new(),
                results: vec![EarlierResult {
                    job: "billing/collect".into(),
                    job_id: Some(JobId(2)),
                    message: String::new(),
                }],
                merged: Vec::new(),
            })),
            ..minimal.clone()
        },
        RunFacts {
            trigger: Trigger::Timer,
            has_literal_params: true,
            timer: Some(Box::new(FiredTimer {
                key: "order-1".into(),
                expires: Some(at(9)),
            })),
            fan_out: Some(Box::default()),
            ..minimal.clone()
        },
        RunFacts {
            fan_out: Some(Box::new(FanOutFacts {
                has_list: true,
                total: 9,
                succeeded: 2,
                failed: 3,
                largest: 4,
                began_at: Some(at(5)),
                has_reached_then: true,
                earlier_runs: vec![RunId(6)],
                succeeded_earlier: 7,
                copy_from: Some(8),
                copied: 1,
            })),
            ..minimal
        },
    ]
}

pub(crate) fn attempts() -> Vec<AttemptRecord> {
    vec![
        AttemptRecord::new(AttemptId(1), 0, 1, at(0)),
        AttemptRecord {
            is_then: false,
            id: AttemptId(1),
            shard: 3,
            number: 2,
            phase: Phase::Ended(RunState::Cancelled),
            due_at: at(10),
            shard_params: Some("north".into()),
            executor: Some(address()),
            choice: Some(Choice::NextInTurn),
            cleared_at: Some(at(0)),
            witness: Some(log_key()),
            timeout: Some(Span::seconds(30)),
            script_version: Some(5),
            progress: Some(60),
            started_at: Some(at(20)),
            vacated_at: Some(at(30)),
            awaited_until: None,
            stop: Some(Stop {
                state: RunState::Cancelled,
                reason: Reason::JobDeleted,
            }),
            ended_at: Some(at(40)),
            message: "killed".into(),
            diagnosis: None,
            reason: Some(Reason::JobStopped),
            log_tail: None,
            retried: true,
            memory: AttemptMemory::default(),
        },
        AttemptRecord {
            phase: Phase::Running,
            awaited_until: Some(at(50)),
            ..AttemptRecord::new(AttemptId(1), 0, 1, at(0))
        },
        AttemptRecord {
            phase: Phase::Ended(RunState::Failed),
            diagnosis: Some(Box::new(Diagnosis::Exited { exit_code: 1 })),
            ..AttemptRecord::new(AttemptId(1), 0, 1, at(0))
        },
        AttemptRecord {
            phase: Phase::Ended(RunState::Succeeded),
            log_tail: Some(Box::new(LogTail {
                first_line: 3,
                text: "done\n".into(),
            })),
            ..AttemptRecord::new(AttemptId(1), 0, 1, at(0))
        },
        AttemptRecord {
            is_then: true,
            phase: Phase::AwaitingItems,
            ..AttemptRecord::new(AttemptId(1), 0, 1, at(0))
        },
    ]
}

pub(crate) fn arrivals() -> Vec<Arrival> {
    let arrival = |met, results| Arrival {
        parent: JobId(1),
        run: RunId(2),
        chain: RunId(3),
        origin: JobId(4),
        met,
        results,
        merged: Vec::new(),
        scheduled_at: None,
        dating: Dating::Dated,
        period: None,
    };
    let in_period = |dating, state| Arrival {
        merged: vec![RunId(5)],
        scheduled_at: Some(Time::UNIX_EPOCH),
        dating,
        period: Some(PeriodMark {
            from: Time::UNIX_EPOCH,
            over_at: Time::UNIX_EPOCH,
            state,
        }),
        ..arrival(true, Vec::new())
    };
    vec![
        arrival(false, Vec::new()),
        arrival(true, results()),
        in_period(Dating::Dated, PeriodState::Waiting),
        in_period(Dating::Undated, PeriodState::Dismissed),
        in_period(Dating::Repeated, PeriodState::Started(RunId(6))),
    ]
}

pub(super) fn holds() -> Vec<HoldRecord> {
    let hold = |scope| HoldRecord {
        id: HoldId(1),
        scope,
        tag: None,
        from: Time::UNIX_EPOCH,
        until: None,
        catch_up: None,
        reason: "Upgrade".into(),
        author: "admin".into(),
        released: None,
        last_restored_run: None,
    };
    vec![
        hold(HoldScope::Job(JobId(2))),
        hold(HoldScope::Group(GroupId(3))),
        HoldRecord {
            until: Some(Time::UNIX_EPOCH),
            catch_up: Some(CatchUp::Latest),
            released: Some((Time::UNIX_EPOCH, "admin".into())),
            last_restored_run: Some(RunId(4)),
            ..hold(HoldScope::Everything)
        },
        HoldRecord {
            tag: Some("oracle".into()),
            ..hold(HoldScope::Everything)
        },
    ]
}

pub(crate) fn partition_messages() -> Vec<PartitionMessage> {
    let parent_ended = |reopened_from: Option<RunState>, results| PartitionMessage::ParentEnded {
        children: vec![JobId(5), JobId(69)],
        end: ParentEnd {
            job: JobId(1),
            run: RunId(2),
            chain: RunId(3),
            origin: JobId(4),
            state: RunState::Succeeded,
            reopened_from,
            halted: false,
            paced: reopened_from.is_some(),
            scheduled_at: at(0),
            zone: "Asia/Tokyo".parse().unwrap(),
            results,
            merged: Vec::new(),
            dating: Dating::Dated,
            backfill: None,
        },
    };
    vec![
        parent_ended(None, Vec::new()),
        parent_ended(Some(RunState::Lost), results()),
        PartitionMessage::Witness {
            group: GroupId(2),
            executor: address(),
            log: log_key(),
        },
    ]
}

pub(super) fn listing() -> Listing {
    Listing {
        address: address(),
        token: "example".into(),
    }
}

pub(crate) fn executors() -> Vec<ExecutorRecord> {
    vec![
        ExecutorRecord {
            target: Target::listening(address(), String::new(), "Billing".into(), Dialect::Run),
            state: ExecutorState::Live,
            registered: false,
            drained: false,
            last_seen: None,
            announced_at: None,
            witness: None,
            drained_until: None,
        },
        ExecutorRecord {
            target: Target {
                address: Address::from_stored("link://worker/a1"),
                token: "example".into(),
                group_name: "billing".into(),
                dialect: Dialect::Trigger,
                offer: Some(Capabilities {
                    items: false,
                    version: "0.1.0".into(),
                    handlers: ["settle".into()].into(),
                    scripts: [ScriptLanguage::Node].into(),
                    http: true,
                    capacity: 8,
                    queues: false,
                    secrets: false,
                    labels: Labels::NONE,
                    reserved: false,
                }),
            },
            state: ExecutorState::Unreachable,
            registered: true,
            drained: false,
            last_seen: Some(at(1)),
            announced_at: Some(at(2)),
            witness: Some(log_key()),
            drained_until: None,
        },
    ]
}

pub(super) fn troubles() -> Vec<Trouble> {
    let failing = |reason| Trouble::Failing {
        run: RunId(9),
        state: RunState::Failed,
        reason,
        message: "exit 1".into(),
        failed_shards: None,
        diagnosis: None,
    };
    vec![
        failing(None),
        failing(Some(Reason::NoResult)),
        Trouble::Slow {
            run: RunId(9),
            expected: Span::seconds(20),
        },
        Trouble::Overdue {
            within: Span::days(1),
        },
        Trouble::NoExecutor,
        Trouble::Failing {
            run: RunId(9),
            state: RunState::Failed,
            reason: None,
            diagnosis: Some(Box::new(Diagnosis::NoCommand)),
            message: String::new(),
            failed_shards: Some(Box::new(FailedShards {
                count: 2,
                total: 3,
                first: vec![FailedShard {
                    shard: 1,
                    reason: Some(Reason::NoResult),
                    message: "exit 1".into(),
                    diagnosis: Some(Box::new(Diagnosis::Exited { exit_code: 1 })),
                }],
            })),
        },
        Trouble::Stuck {
            run: RunId(9),
            after: Span::seconds(600),
        },
        Trouble::QueueFull {
            run: RunId(9),
            limit: 5,
        },
        Trouble::SetAside {
            cause: SetAsideCause::InternalError,
            revision: 3,
        },
        Trouble::SetAside {
            cause: SetAsideCause::NotStorable,
            revision: 3,
        },
        Trouble::ClockLeap { seconds: -86_400 },
        Trouble::ClockBehind {
            until: Time::UNIX_EPOCH,
        },
        Trouble::DiskLow { free_bytes: 7 },
        Trouble::PeriodUnmet {
            periods: 2,
            from: Time::UNIX_EPOCH,
            zone: Zone::UTC,
        },
        Trouble::PeriodAssumed,
        Trouble::TimersLate {
            after: Span::seconds(300),
        },
    ]
}

pub(crate) fn alarms() -> Vec<AlarmRecord> {
    vec![
        AlarmRecord {
            id: AlarmId(1),
            group: GroupId(2),
            job: None,
            trouble: Trouble::NoExecutor,
            count: 1,
            began_at: at(0),
            ended: None,
            relapses: 0,
            calm_since: None,
            strikes: 0,
            pause: None,
            unrepaired: Vec::new(),
        },
        AlarmRecord {
            id: AlarmId(3),
            group: GroupId(2),
            job: Some(JobId(4)),
            trouble: troubles().remove(1),
            count: 5,
            began_at: at(1),
            ended: Some((at(3), AlarmEnd::Dismissed)),
            relapses: 6,
            calm_since: Some(at(2)),
            strikes: 7,
            pause: Some(Pause {
                revision: 8,
                count: 9,
            }),
            unrepaired: Vec::new(),
        },
    ]
}

pub(crate) fn channels() -> Vec<ChannelRecord> {
    vec![
        ChannelRecord {
            spec: ChannelSpec {
                name: "Mail".into(),
                kind: ChannelKind::Mail,
                to: vec!["ada@example.com".into()],
                url: String::new(),
                secret: None,
                language: Language::English,
                everything: true,
                groups: Vec::new(),
                remind_every: Span::ZERO,
            },
            groups: Vec::new(),
            revision: 1,
        },
        ChannelRecord {
            spec: ChannelSpec {
                name: "On-call".into(),
                kind: ChannelKind::Webhook,
                to: Vec::new(),
                url: "https://example.com/hook".into(),
                secret: Some("example".into()),
                language: Language::SimplifiedChinese,
                everything: false,
                groups: Vec::new(),
                remind_every: Span::seconds(3600),
            },
            groups: vec![GroupId(2)],
            revision: 3,
        },
    ]
}

pub(super) fn receivers() -> Vec<ReceiverRecord> {
    vec![
        ReceiverRecord::default(),
        ReceiverRecord {
            next_at: Some(at(1)),
            failures: 2,
            error: Some(DeliveryFailure::NoMailServer),
            delivered_at: Some(at(3)),
            waves: vec![Wave {
                is_end: true,
                cause: "2 exit 1".into(),
                alarms: 4,
                summaries: 5,
                told_at: at(6),
            }],
        },
    ]
}

pub(super) fn rejected_recipients() -> Vec<RejectedRecipient> {
    vec![
        RejectedRecipient::InvalidAddress {
            address: "ada".into(),
        },
        RejectedRecipient::Refused {
            address: "bob@example.com".into(),
            reason: "550".into(),
        },
    ]
}

pub(super) fn delivery_failures() -> Vec<DeliveryFailure> {
    use DeliveryFailure::*;
    let reason = || "why".to_owned();
    let host = || "mail.example.com".to_owned();
    let status = || "HTTP 500".to_owned();
    vec![
        Other {
            text: "A sentence that format 1 stored".into(),
        },
        CallFailed {
            error: CallError::TimedOut { after_ms: 10_000 },
        },
        InvalidWebhookSecret,
        HttpClientSetup,
        Redirected {
            status: "HTTP 302".into(),
        },
        ErrorReply {
            status: status(),
            body: None,
        },
        ErrorReply {
            status: status(),
            body: Some("oops".into()),
        },
        ServiceError {
            error_code: 310,
            reason: Some(reason()),
        },
        UnexpectedReply {
            status: status(),
            body: Some("oops".into()),
        },
        NoMailServer,
        MailCompose { reason: reason() },
        SmtpTlsSetup { reason: reason() },
        SmtpConnect {
            host: host(),
            port: 587,
            cause: ConnectionError::other(reason()),
        },
        StartTlsNotOffered { host: host() },
        StartTlsFailed {
            host: host(),
            reason: reason(),
        },
        SmtpSignIn {
            host: host(),
            reason: reason(),
        },
        MailRejected { reason: reason() },
        SmtpTimeout { seconds: 30 },
        RecipientsRejected {
            recipients: rejected_recipients(),
            others_sent: true,
        },
    ]
}

pub(crate) fn contact() -> Contact {
    Contact {
        secret_key_id: None,
        name: "one".into(),
        version: "0.1.0".into(),
        zone_rules: String::new(),
        url: "http://10.0.0.1:8080".into(),
        key: "example".into(),
        joined_at: at(0),
    }
}

pub(super) fn healths() -> Vec<Health> {
    vec![
        Health::default(),
        Health {
            lag_ms: 1,
            clock_offset_ms: -2,
            links: 3,
            peers: 4,
            obstacle: Some(Obstacle::Other {
                text: "cut off".into(),
            }),
            time_ms: Some(5),
        },
    ]
}

pub(super) fn edits() -> Vec<ChangedIds> {
    vec![
        ChangedIds::default(),
        ChangedIds {
            groups: [GroupId(1)].into(),
            calendars: ["office".into()].into(),
            jobs: [JobId(2)].into(),
            concerns: Partitions::ALL,
            holds: false,
        },
    ]
}

pub(super) fn grants() -> Vec<BTreeMap<GroupId, GrantRecord>> {
    vec![
        BTreeMap::new(),
        [(
            GroupId(2),
            GrantRecord {
                role: Role::Editor,
                scripts: true,
            },
        )]
        .into(),
    ]
}

pub(super) fn obstacles() -> Vec<Obstacle> {
    let name = || "two".to_owned();
    let url = || "http://10.0.0.2:8080".to_owned();
    let reason = || "why".to_owned();
    let failures = [
        DialFailure::Untrusted { reason: reason() },
        DialFailure::NoAnswer,
        DialFailure::ConnectionBroke,
        DialFailure::WrongServer,
        DialFailure::Other { reason: reason() },
    ];
    let cannot_dial = |failure| Obstacle::CannotDial {
        name: name(),
        url: url(),
        failure,
    };
    let mut obstacles = Vec::from(failures.map(cannot_dial));
    obstacles.push(Obstacle::NotDialed {
        name: name(),
        url: url(),
    });
    obstacles
}
