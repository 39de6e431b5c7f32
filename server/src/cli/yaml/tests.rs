//! Tests of reading and writing YAML together.

use onbeat_model::JobDraft;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;
use crate::cli::defaults::strip_job;

fn job(text: &str) -> Result<JobDraft, String> {
    let parsed = parse(text, 0, &Variables::default());
    if let Some(error) = parsed.errors.first() {
        return Err(format!("{}: {}", error.line, error.message));
    }
    let node = &parsed.documents[0];
    node.deserialize().map_err(|error| {
        format!(
            "{}: {}: {}",
            node.nearest(&error.field).line,
            error.field,
            error.detail
        )
    })
}

#[test]
fn any_text_reads_back_as_it_was_written() {
    let pieces = [
        " ", "  ", "\n", "\n", "\t", "\r", "a", "对", "#", ":", "-", "---", "'", "\"", "\\", "*",
        "|", ",", "[", "}", "?", "no", "null", "~", "08", "1d", "\u{85}", "\u{feff}", "\u{2028}",
        "\x1b", "😀",
    ];
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..5000 {
        let length = random.random_range(0..6);
        let text: String = (0..length)
            .map(|_| *pieces.choose(&mut random).unwrap())
            .collect();
        let value =
            json!({"a": text, "b": [text, "x"], "c": [{"d": text, "e": {&text: text}}], "f": text});
        let yaml = write(&value).unwrap();

        let parsed = parse(&yaml, 0, &Variables::default());

        assert_eq!(parsed.errors, [], "{yaml}");
        assert_eq!(
            parsed.documents[0].deserialize::<Value>(),
            Ok(value),
            "{yaml}"
        );
    }
}

#[test]
fn what_looks_like_a_number_or_a_truth_value_is_one_only_where_one_is_wanted() {
    let text = "name: 08\nowner: no\nparams: 1.10\ndescription: 12:30\nenabled: No\nretries: 08\ntimeout: 90\n\
        after: [1e3, {job: 0x10, on: failure}]\nshard_params: {0: off, 1: 010}\nschedule:\n";

    let job = json!(job(text).unwrap());

    let fields = [
        "name",
        "owner",
        "params",
        "description",
        "enabled",
        "retries",
        "timeout",
        "after",
        "shard_params",
    ];
    assert_eq!(
        json!(fields.map(|field| &job[field])),
        json!(["08", "no", "1.10", "12:30", false, 8, "90", ["1e3", {"job": "0x10", "on": "failure"}], {"0": "off", "1": "010"}])
    );
}

#[test]
fn values_that_a_reader_of_yaml_1_1_would_not_take_for_texts_are_written_in_quotes() {
    let value =
        json!({"a": ["No", "010", "1.10", "2027-01-01", "90s", "word"], "b": "02:00", "on": "off"});

    assert_eq!(
        write(&value).unwrap(),
        "a: [\"No\", \"010\", \"1.10\", \"2027-01-01\", 90s, word]\nb: \"02:00\"\non: \"off\"\n"
    );
}

#[test]
fn merged_keys_yield_to_a_jobs_own() {
    let job = job("<<: [{owner: a, retries: 1}, {owner: b, params: &p c}]\nretries: 2\nname: *p")
        .unwrap();
    assert_eq!(
        (&*job.owner, job.retries, &*job.params, &*job.name),
        ("a", 2, "c", "c")
    );
}

#[test]
fn each_common_mistake_is_explained_with_its_line() {
    let bomb: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    for (text, line, advice) in [
        (
            "name: a\nschedule:\n  cron: */5 * * * *",
            3,
            "Put the value in quotes",
        ),
        (
            "name: a\nschedule:\n  cron: * * * * *",
            3,
            "Put the value in quotes",
        ),
        (
            "name: a\nschedule:\n  cron: @daily",
            3,
            "Put the value in quotes",
        ),
        (
            "name: a\ndescription: Note: this",
            2,
            "Put the value in quotes",
        ),
        ("name: a\nparams: !important", 2, "Put the value in quotes"),
        (
            "name: a\nparams: {\"day\": 1}",
            2,
            "params: This must be a text. Put it in quotes.",
        ),
        ("name: a\ntask:\n\thandler: a", 3, "Indent with spaces"),
        (
            "name: a\nowner: b\nname: c",
            3,
            "name: This is given twice; see line 1.",
        ),
        (
            "name: a\nschedule:\n  every: 1\n  Zone: UTC",
            4,
            "schedule.Zone: There is no such field. Did you mean zone?",
        ),
        (
            "name: a\ntask:\n  handler：a",
            2,
            "task: This must be a map",
        ),
        (
            "name:\u{a0}a\nowner: b",
            2,
            "a space that is not a plain one",
        ),
        (
            "name: a\nretries: -1",
            2,
            "retries: This number is out of range.",
        ),
        (
            "name: a\noverlap: never",
            2,
            "overlap: This must be one of queue, skip, replace, allow.",
        ),
        ("name: &a [*a]", 1, "within its own anchor"),
        (
            &format!("a0: &a0 x\n{bomb}"),
            12,
            "stand for more than 32 MB",
        ),
        (&"[".repeat(100), 1, ""),
    ] {
        let message = job(text).unwrap_err();
        assert!(
            message.starts_with(&format!("{line}: ")) && message.contains(advice),
            "{text}\n{message}"
        );
    }
}

#[test]
fn a_job_without_its_defaults_is_the_same_job() {
    let http = |http: Value| json!({"task": {"http": http}});
    for settings in [
        json!({}),
        json!({"name": "-", "enabled": false, "schedule": {"every": 1}, "retry_delay": "2h", "queue_limit": 1}),
        json!({"route": "broadcast", "shards": 2, "shard_params": ["", "b"], "retry_max_delay": 10}),
        http(json!({"url": "http://a/", "method": "GET", "body": "b", "headers": {"X-Empty": ""}})),
        http(json!({"url": "http://a/", "method": "POST", "secret_headers": {"Cookie": null}})),
    ] {
        let mut draft = json!({"group": "g", "name": "n", "task": {"handler": "-"}});
        draft
            .as_object_mut()
            .unwrap()
            .extend(settings.as_object().unwrap().clone());
        let spec = serde_json::from_value::<JobDraft>(draft)
            .unwrap()
            .validate()
            .unwrap();

        let yaml = write(&strip_job(json!(JobDraft::from(&spec)))).unwrap();

        assert_eq!(job(&yaml).unwrap().validate().unwrap(), spec, "{yaml}");
        assert!(
            settings != json!({}) || yaml == "group: g\nname: \"n\"\ntask:\n  handler: \"-\"\n",
            "{yaml}"
        );
    }
}
