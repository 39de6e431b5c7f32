use super::*;
use crate::{Cadence, JobSpec, Task, name_key};

fn bean() -> JobFields {
    JobFields { handler: " demoJobHandler ".into(), ..JobFields::default() }
}

fn translated(fields: JobFields) -> (JobSpec, Vec<String>) {
    let Translation { draft, faults } = fields.translate("billing", "job", Tz::Asia__Shanghai);
    (draft.validate().unwrap(), faults.into_iter().map(|fault| fault.field).collect())
}

fn cadence(schedule_type: &str, conf: &str) -> (Option<Cadence>, Vec<String>) {
    let (spec, faults) =
        translated(JobFields { schedule_type: schedule_type.into(), schedule_conf: conf.into(), ..bean() });
    (spec.schedule.map(|schedule| schedule.cadence), faults)
}

#[test]
fn a_job_keeps_its_policies_and_overlaps_on_each_executor() {
    let (spec, faults) = translated(JobFields {
        route_strategy: " round".into(),
        block_strategy: "COVER_EARLY".into(),
        misfire_strategy: "FIRE_ONCE_NOW".into(),
        timeout: 90,
        retries: 2,
        ..bean()
    });
    assert_eq!(faults, [""; 0]);
    assert_eq!((spec.route, spec.overlap), (Route::RoundRobin, Overlap::Replace));
    assert_eq!((spec.overlap_scope, spec.misfire), (OverlapScope::Executor, Misfire::Once));
    assert_eq!((spec.timeout, spec.retries, spec.enabled), (Some(Span::seconds(90)), 2, false));
    assert_eq!(spec.task, Task::Handler("demoJobHandler".into()));
}

#[test]
fn busyover_never_queues_or_replaces() {
    let fields =
        JobFields { route_strategy: "BUSYOVER".into(), block_strategy: "COVER_EARLY".into(), ..bean() };
    assert_eq!(translated(fields).0.overlap, Overlap::Skip);
}

#[test]
fn schedules_are_read_as_xxl_job_reads_them() {
    let cron = |text: &str| (Some(Cadence::Cron(text.parse().unwrap())), vec![]);
    assert_eq!(cadence("", " 0  0 2 ? * 2 "), cron("0 0 2 ? * 2"));
    assert_eq!(cadence("CRON", "0/0 0/5 2 ? * MON-FRI/2"), cron("0 0/5 2 ? * MON-FRI"));
    assert_eq!(cadence("FIX_RATE", "30"), (Some(Cadence::Every(Span::seconds(30))), vec![]));
    assert_eq!(cadence("NONE", "left over"), (None, vec![]));
    for (kind, conf) in [("CRON", "0 2 * * 1"), ("CRON", "0 0 25 * * ?"), ("CRON", ""), ("FIX_RATE", "0")] {
        assert_eq!(cadence(kind, conf), (None, vec!["scheduleConf".to_owned()]), "{conf}");
    }
}

#[test]
fn what_cannot_be_carried_over_is_named_and_the_rest_is_kept() {
    let (spec, faults) = translated(JobFields {
        route_strategy: "NEAREST".into(),
        retries: 500,
        timeout: -1,
        alarm_email: "ops@example.com，nobody, dba@example.com".into(),
        glue_type: "GLUE_PYTHON2".into(),
        glue_source: "print 1".into(),
        ..bean()
    });
    assert_eq!(faults, ["executorRouteStrategy", "glueType", "executorFailRetryCount", "alarmEmail"]);
    assert_eq!((spec.retries, spec.timeout), (100, None));
    assert_eq!(spec.alarm.email, ["ops@example.com", "dba@example.com"]);
}

#[test]
fn any_description_gives_a_legal_name_that_is_free() {
    let long = "长".repeat(255);
    let taken = ["daily report".to_owned(), "daily report-7".to_owned(), "长".repeat(128)];
    let name = |description| job_name(description, 7, |name| taken.contains(&name_key(name)));
    assert_eq!(name("\u{feff} 对账\r\n\t任务 "), "对账 任务");
    assert_eq!(name(" "), "job");
    assert_eq!(name("Daily Report"), "Daily Report-8");
    assert_eq!(name(&long), "长".repeat(126) + "-7");
}
