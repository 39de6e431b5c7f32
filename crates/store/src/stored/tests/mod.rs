//! Pins every stored form to the files in `golden/`, in both directions.
//!
//! A line of a golden file stands for rows that users have, so it is never changed or removed.

pub(crate) mod examples;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::str::FromStr;

use onbeat_model::*;
use onbeat_records::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tower_sessions::cookie::time::OffsetDateTime;

use self::examples::at;
use super::form::{Form, Reading};
use super::*;

fn golden(file: &str) -> String {
    let path = format!("{}/src/stored/golden/{file}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn check_written(file: &str, written: &[String]) {
    assert_eq!(written, Vec::from_iter(golden(file).lines()), "{file}");
}

fn rewrite<T: Form>(json: &str) -> String {
    encode(&decode::<T>("column", json).unwrap())
}

fn rewrite_run_facts(json: &str) -> String {
    encode_run_facts(&decode_run_facts(json, at(0)).unwrap(), at(0))
}

fn rewrite_attempt(json: &str) -> String {
    encode_attempt(
        &decode_attempt("column", json, AttemptId(1), at(0)).unwrap(),
        at(0),
    )
}

/// Checks that the examples are written as the golden lines, and that reading those loses nothing.
fn check<T: Form>(form: &str, examples: &[T]) {
    let written = Vec::from_iter(examples.iter().map(encode));
    check_written(&format!("{form}.jsonl"), &written);
    for line in written {
        assert_eq!(rewrite::<T>(&line), line);
    }
}

/// Checks that the golden file has every variant of `T`. They are learnt from serde's error for
/// `probe`, which is `T` with an unknown variant.
fn check_variants<T: Form>(form: &str, probe: &str) {
    let error = serde_json::from_str::<Reading<T>>(probe)
        .err()
        .unwrap()
        .to_string();
    let (_, expected) = error.split_once("expected").unwrap();
    let variants = Vec::from_iter(expected.split('`').skip(1).step_by(2));
    assert!(variants.len() > 1, "{error}");
    let lines = golden(&format!("{form}.jsonl"));
    for variant in variants {
        assert!(
            lines.contains(&format!("\"{variant}\"")),
            "{form} has no example of {variant}"
        );
    }
}

#[test]
fn every_record_is_written_and_read_as_its_golden_file_has_it() {
    check("job", &examples::jobs());
    check("fan_out_job", &examples::fan_out_jobs());
    check("targeted_job", &[examples::targeted_job()]);
    check("labelled_executor", &[examples::labelled_executor()]);
    let labelled = ExecutorLabels {
        labels: Labels::parse("zone=sh").unwrap(),
        is_reserved: true,
    };
    let executor_labels = [("http://10.0.0.1:9999/".into(), labelled)].into();
    check(
        "group_facts",
        &[super::executor::GroupFacts {
            copy_logs: true,
            executor_labels,
        }],
    );
    check(
        "job_secrets",
        &[
            SecretHeaders::new(),
            [("Authorization".into(), Some("Bearer hidden".into()))].into(),
        ],
    );
    check(
        "job_facts",
        &[JobFacts {
            task_version: 3,
            same_params_since: 2,
            resumes_at: Some(Time::UNIX_EPOCH),
            named_jobs: vec![(JobId(1), "billing/collect".into())],
            offsets: vec![
                (JobId(1), PeriodOffset::Millis(-86_400_000)),
                (JobId(2), PeriodOffset::Months(1)),
            ],
        }],
    );
    check("schedule", &examples::schedules());
    check("earlier_schedules", &[examples::earlier_schedules()]);
    check("task", &examples::tasks());
    check("script_version", &[examples::script()]);
    check("calendar", &examples::calendars());
    check("reason", &examples::reasons());
    check("shards", &examples::shards());
    check("phase", &examples::phases());
    check("arrival", &examples::arrivals());
    check("hold", &examples::holds());
    check("partition_message", &examples::partition_messages());
    check("group_addresses", &[Vec::new(), vec![examples::listing()]]);
    check("executor", &examples::executors());
    check("trouble", &examples::troubles());
    check("alarm", &examples::alarms());
    check("channel", &examples::channels());
    check("receiver", &examples::receivers());
    check("delivery_failure", &examples::delivery_failures());
    check("rejected_recipient", &examples::rejected_recipients());
    let with_zone_rules = Contact {
        zone_rules: "2026f".into(),
        ..examples::contact()
    };
    let with_key = Contact {
        secret_key_id: Some("ab12".into()),
        ..examples::contact()
    };
    check(
        "member_contact",
        &[examples::contact(), with_zone_rules, with_key],
    );
    check("member_health", &examples::healths());
    check("obstacle", &examples::obstacles());
    check("diagnosis", &diagnoses());
    check("edit", &examples::edits());
    check("grants", &examples::grants());
    let directory = onbeat_records::DirectoryRecord {
        kind: onbeat_model::DirectoryKind::Oidc,
        issuer: "https://id.example.com".into(),
        subject: "7".into(),
        groups: vec!["ops".into()],
        confirmed_at: onbeat_model::Time::UNIX_EPOCH,
        valid_until: Some(onbeat_model::Time::UNIX_EPOCH),
    };
    let disowned = onbeat_records::DirectoryRecord {
        kind: onbeat_model::DirectoryKind::Ldap,
        valid_until: None,
        ..directory.clone()
    };
    check("directory", &[directory, disowned]);
    check(
        "totp_tries",
        &[onbeat_records::CodeTries {
            last_step: 5,
            wrong: 2,
            last_try_at: onbeat_model::Time::UNIX_EPOCH,
        }],
    );
    let rules = examples::grants()
        .into_iter()
        .map(|grants| onbeat_records::SignInRuleRecord {
            directory_group: "ops".into(),
            admin: grants.is_empty(),
            grants,
        });
    check("sign_in_rule", &Vec::from_iter(rules));
    check("token_groups", &[None, Some(vec![GroupId(2)])]);
    let expiry = OffsetDateTime::from_unix_timestamp(1_800_000_000).unwrap();
    check(
        "sign_in",
        &[SignIn([("user".into(), json!(2))].into(), expiry)],
    );
}

#[test]
fn every_mark_of_an_import_is_written_and_read_as_its_golden_file_has_it() {
    fn check_mark<M: Mark>(mark: M) {
        check(&format!("imported_{}", M::KIND), &[mark]);
    }
    check_mark(GroupMark {
        id: GroupId(1),
        revision: 2,
        token: "ab12".into(),
    });
    check_mark(JobMark {
        source: 1,
        id: JobId(2),
        revision: 3,
        fingerprint: "ab12".into(),
        to_start: true,
        was_started: false,
    });
    check_mark(UserMark {});
    check_mark(DayMark {
        at: at(0),
        succeeded: 1,
        failed: 2,
    });
    check_mark(ResultMark {
        state: RunState::Failed,
        message: "No file".into(),
        groups: Some(vec![GroupId(2)]),
    });
    check_mark(ZoneMark {
        database_zone: None,
        awaits_start: false,
        zone: "Asia/Shanghai".parse().unwrap(),
    });
}

#[test]
fn runs_and_attempts_are_written_and_read_as_their_golden_files_have_them() {
    let mut written = Vec::new();
    for facts in examples::run_facts()
        .into_iter()
        .chain([examples::targeted_run()])
    {
        let json = encode_run_facts(&facts, at(0));
        assert_eq!(
            format!("{:?}", decode_run_facts(&json, at(0)).unwrap()),
            format!("{facts:?}")
        );
        written.push(json);
    }
    check_written("run.jsonl", &written);

    written.clear();
    for attempt in examples::attempts() {
        let json = encode_attempt(&attempt, at(0));
        assert_eq!(
            format!(
                "{:?}",
                decode_attempt("facts", &json, attempt.id, at(0)).unwrap()
            ),
            format!("{attempt:?}")
        );
        written.push(json);
    }
    check_written("attempt.jsonl", &written);
}

#[test]
fn timers_and_items_are_written_and_read_as_their_golden_files_have_them() {
    let position = at(0).timestamp_millis();
    let mut written = Vec::new();
    for facts in examples::timers() {
        let json = encode_timer(&facts, position);
        let read = decode_timer(&json, facts.state, position).unwrap();
        assert_eq!(format!("{read:?}"), format!("{facts:?}"));
        written.push(json);
    }
    check_written("timer.jsonl", &written);

    let mut attempts = examples::attempts().split_off(3);
    attempts.truncate(2);
    for (attempt, millis) in attempts.iter_mut().zip(0..) {
        attempt.id = AttemptId(at(millis).timestamp_micros());
    }
    let json = encode_item_attempts(&attempts);
    assert_eq!(
        format!("{:?}", decode_item_attempts(&json).unwrap()),
        format!("{attempts:?}")
    );
    check_written("item.jsonl", &[json]);
}

#[test]
fn every_variant_has_a_golden_example() {
    check_variants::<Cadence>("schedule", r#""?""#);
    check_variants::<Task>("task", r#""?""#);
    check_variants::<Shards>("shards", r#""?""#);
    check_variants::<Phase>("phase", r#""?""#);
    check_variants::<Dialect>("executor", r#""?""#);
    check_variants::<PartitionMessage>("partition_message", r#""?""#);
    check_variants::<Reason>("reason", r#"{"code":"?"}"#);
    check_variants::<Obstacle>("obstacle", r#"{"code":"?"}"#);
    check_variants::<DialFailure>("obstacle", r#"{"code":"?"}"#);
    for probe in [
        r#"{"code":"?"}"#,
        r#"{"code":"stopped","cause":{"code":"?"}}"#,
        r#"{"code":"call_failed","error":{"code":"?"}}"#,
        r#"{"code":"call_failed","error":{"code":"connect","cause":{"code":"?"}}}"#,
    ] {
        check_variants::<Diagnosis>("diagnosis", probe);
    }
    check_variants::<Trouble>("trouble", r#"{"condition":"?"}"#);
    check_variants::<DeliveryFailure>("delivery_failure", r#"{"code":"?"}"#);
    check_variants::<RejectedRecipient>("rejected_recipient", r#"{"code":"?"}"#);
}

fn diagnoses() -> Vec<Diagnosis> {
    let lines = golden("diagnosis.jsonl");
    lines
        .lines()
        .map(|line| decode("column", line).unwrap())
        .collect()
}

#[test]
fn every_diagnosis_has_the_same_english_in_the_catalogue_as_on_the_link() {
    for diagnosis in diagnoses() {
        assert_eq!(diagnosis.describe(Language::English), diagnosis.to_string());
    }
}

/// Lists a keyword's variants with their words, which must be the same in JSON and in a column.
fn words<T: Debug + Display + FromStr + PartialEq + Serialize + DeserializeOwned>(
    name: &str,
    all: &[T],
) -> String {
    let mut line = format!("{name}:");
    for variant in all {
        let word = variant.to_string();
        assert_eq!(json!(variant), json!(word));
        assert_eq!(&serde_json::from_value::<T>(json!(word)).unwrap(), variant);
        assert_eq!(&parse_word::<T>("column", &word).unwrap(), variant);
        line += &format!(" {variant:?}={word}");
    }
    line
}

#[test]
fn every_stored_word_is_in_the_golden_file() {
    macro_rules! words_of {
        ($($keyword:ident)*) => { vec![$(words(stringify!($keyword), $keyword::ALL)),*] };
    }
    let mut lines = words_of!(
        Action AlarmEnd Backoff CatchUp ChannelKind Choice Day Door DrainEnd ExecutorState ItemState Join Method Misfire Outcome
        Overlap OverlapScope Priority Role Route RunState Scope ScriptLanguage ServerState TimerState Trigger
    );
    for language in [
        Language::English,
        Language::SimplifiedChinese,
        Language::TraditionalChinese,
    ] {
        // A new language fails to compile here, and belongs in the list above.
        let (Language::English | Language::SimplifiedChinese | Language::TraditionalChinese) =
            language;
        assert_eq!(
            serde_json::from_value::<Language>(json!(language)).unwrap(),
            language
        );
        lines.push(format!("Language: {language:?}={}", json!(language)));
    }
    for key in [
        ReceiverKey::channel("On-call"),
        ReceiverKey::Mail("ada@example.com".into()),
    ] {
        assert_eq!(ReceiverKey::from_stored(&key.to_string()), key);
        lines.push(format!("ReceiverKey: {key}"));
    }
    lines.push(format!(
        "Measure: Lateness={} Duration={}",
        Measure::Lateness as i32,
        Measure::Duration as i32
    ));
    check_written("words.txt", &lines);
}

/// The file holds a column's name and a value on each line, taken from a database that the first
/// release filled.
#[test]
fn what_format_1_wrote_is_read_without_loss() {
    let mut columns = BTreeSet::new();
    let rows = golden("format-1.tsv");
    for line in rows.lines() {
        let (column, json) = line.split_once('\t').unwrap();
        let rewritten = match column {
            "account.grants" => rewrite::<BTreeMap<GroupId, GrantRecord>>(json),
            "alarm.facts" => rewrite::<AlarmRecord>(json),
            "api_token.limited_to" => rewrite::<Option<Vec<GroupId>>>(json),
            "arrival.facts" => rewrite::<Arrival>(json),
            "attempt.facts" | "run.first_attempt" => rewrite_attempt(json),
            "calendar.rules" => rewrite::<Calendar>(json),
            "channel.settings" => rewrite::<ChannelRecord>(json),
            "edit.changes" => rewrite::<ChangedIds>(json),
            "executor.facts" => rewrite::<ExecutorRecord>(json),
            "executor_group.addresses" => rewrite::<Vec<Listing>>(json),
            "imported.day" => rewrite::<DayMark>(json),
            "imported.group" => rewrite::<GroupMark>(json),
            "imported.job" => rewrite::<JobMark>(json),
            "imported.user" => rewrite::<UserMark>(json),
            "imported.zone" => rewrite::<ZoneMark>(json),
            "job.earlier_schedules" => rewrite::<Vec<EarlierSchedule>>(json),
            "job.secrets" => rewrite::<SecretHeaders>(json),
            "job.spec" => rewrite::<JobSpec>(json),
            "receiver.facts" => rewrite::<ReceiverRecord>(json),
            "run.facts" => rewrite_run_facts(json),
            "script_version.facts" => rewrite::<ScriptVersion>(json),
            "server.contact" => rewrite::<Contact>(json),
            "server.health" => rewrite::<Health>(json),
            "sign_in.record" => rewrite::<SignIn>(json),
            other => panic!("no form is known for {other}"),
        };
        assert_eq!(rewritten, json, "{column}");
        columns.insert(column);
    }
    assert_eq!(columns.len(), 25);
}

#[test]
fn the_cause_of_an_unreadable_value_never_quotes_the_value() {
    for json in [
        r#""hunter2""#,
        r#"{"code":"hunter2"}"#,
        r#"{"code":"queue_full","limit":"hunter2"}"#,
        "hunter2",
    ] {
        let cause = decode::<Reason>("facts", json).unwrap_err().to_string();
        assert!(
            cause.starts_with("facts ") && !cause.contains("hunter2"),
            "{cause}"
        );
    }
    let cause = decode::<Reason>("facts", r#"{"code":"queue_full"}"#).unwrap_err();
    assert_eq!(cause.to_string(), "facts lacks the field limit");
}

#[test]
fn an_offset_beyond_all_times_is_unreadable() {
    let json = format!(r#"{{"due_at":{}}}"#, i64::MAX);
    assert!(decode_run_facts(&json, at(0)).is_err());
}
