//! Tests of checking and expanding placeholders.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{AttemptId, Reason, RunId, limits};

fn try_expand(params: &str, values: &Values) -> Result<String, Reason> {
    let mut expansion = Expansion::new(values.clone());
    let text = expansion.params(params);
    expansion.finish().map(|()| text)
}

fn expand(params: &str, values: &Values) -> String {
    try_expand(params, values).unwrap()
}

fn result_of(job: &str, message: &str) -> EarlierResult {
    EarlierResult {
        job: job.into(),
        job_id: None,
        message: message.into(),
    }
}

fn values(results: &[EarlierResult]) -> Values<'_> {
    Values {
        item: None,
        scheduled_at: "2027-02-28T16:30:00Z".parse().unwrap(),
        zone: "Asia/Shanghai".parse().unwrap(),
        run: RunId(7),
        attempt: AttemptId(9),
        attempt_number: 2,
        shard: 1,
        shard_total: 6,
        shard_params: None,
        results,
    }
}

#[test]
fn the_scheduled_time_is_written_in_the_jobs_zone_with_offset_and_format() {
    for (text, expected) in [
        ("${scheduled}", "2027-03-01T00:30:00+08:00"),
        ("day=${scheduled-1d:yyyy-MM-dd}", "day=2027-02-28"),
        ("${ Scheduled - 1D : YYYYMMDD }", "20270228"),
        ("${scheduled-1d：yyyyMMdd}", "20270228"),
        ("${scheduled-1mo:yyyy年M月}", "2027年2月"),
        ("${scheduled+1d-30m:%F %H:%M}", "2027-03-02 00:00"),
        (
            "${scheduled@UTC:yyyy-MM-dd'T'HH:mm:ss.SSS}",
            "2027-02-28T16:30:00.000",
        ),
        (
            "${scheduled:unix} ${scheduled:unix_ms}",
            "1803832200 1803832200000",
        ),
        (
            "${run.id}/${attempt.id}/${attempt.number}/${shard.index}/${shard.total}",
            "7/9/2/1/6",
        ),
    ] {
        assert_eq!(check(text), Ok(()), "{text}");
        assert_eq!(expand(text, &values(&[])), expected);
    }
}

#[test]
fn yesterday_is_yesterday_after_a_short_day() {
    let values = Values {
        scheduled_at: "2027-03-28T22:30:00Z".parse().unwrap(),
        zone: "Europe/Berlin".parse().unwrap(),
        ..values(&[])
    };
    assert_eq!(
        expand("${scheduled:MM-dd} ${scheduled-1d:MM-dd HH:mm}", &values),
        "03-29 03-28 00:30"
    );
}

#[test]
fn other_text_passes_through() {
    for text in [
        "${HOME}",
        "${scheduled_for}",
        "$run.id",
        "{\"a\": \"${\"}",
        "${",
        "%d {{x}} $$",
    ] {
        assert_eq!(check(text), Ok(()));
        assert_eq!(expand(text, &values(&[])), text);
    }
}

#[test]
fn a_mistyped_or_ambiguous_placeholder_is_refused() {
    for text in [
        "${scheduled-1x}",
        "${scheduled-1M}",
        "${scheduled:yyyy-mm-dd}",
        "${scheduled:%Q}",
        "${scheduled:HH:MM}",
        "${run.id:x}",
    ] {
        assert_eq!(
            check(text),
            Err(InputError::BadPlaceholder { text: text.into() })
        );
    }
}

#[test]
fn a_parents_message_is_inserted_as_text_and_never_expanded() {
    let results = [("billing/b", "say \"${run.id}\""), ("billing/a", "12")]
        .map(|(job, message)| result_of(job, message));
    assert_eq!(
        expand(
            "${parent.message}|${parent.json}|${parent.message:Billing/A}|${parent.message:a}",
            &values(&results)
        ),
        r#"say "${run.id}"|"say \"${run.id}\""|12|12"#
    );
}

#[test]
fn a_shards_own_parameters_replace_the_jobs_unless_given_a_place() {
    let values = Values {
        shard_params: Some("Shanghai ${shard.index}"),
        ..values(&[])
    };
    assert_eq!(expand("all", &values), "Shanghai 1");
    assert_eq!(expand("city=${shard.params}", &values), "city=Shanghai 1");
}

#[test]
fn what_is_filled_into_a_url_stays_one_value() {
    let results = [result_of("billing/a", "a b&admin=1/../#")];
    let url = Expansion::new(values(&results)).url(
        "https://example.com/x?m=${parent.message}&at=${scheduled:HH:mmXXX}",
        &Default::default(),
    );
    assert_eq!(
        url,
        "https://example.com/x?m=a%20b%26admin%3D1%2F..%2F%23&at=00%3A30%2B08%3A00"
    );
}

#[test]
fn a_placeholder_without_a_value_fails_unless_it_is_marked_optional() {
    let results = [result_of("billing/a", "12")];
    for (text, results) in [
        ("${parent.message}", &[][..]),
        ("${parent.json}", &[]),
        ("${parent.message:billing/b}", &results),
        ("${shard.params}", &results),
    ] {
        let placeholder = text.to_owned();
        assert_eq!(
            try_expand(&format!("/data/{text}"), &values(results)),
            Err(Reason::NoValue { placeholder })
        );
    }
    let optional = "${parent.message?:b}|${parent.json ? : b}|${shard.params?}|${parent.message?}";
    assert_eq!(expand(optional, &values(&results)), r#"|""||12"#);
}

#[test]
fn a_result_that_was_cut_is_not_passed_for_whole() {
    let whole = [result_of("g/a", &"券".repeat(limits::RESULT_MESSAGE - 1))];
    assert!(try_expand("${parent.json}", &values(&whole)).is_ok());
    let cut = [result_of("g/a", &"券".repeat(limits::RESULT_MESSAGE))];
    let placeholder = "${parent.json}".to_owned();
    assert_eq!(
        try_expand(&placeholder.clone(), &values(&cut)),
        Err(Reason::ResultCut { placeholder })
    );
    assert!(try_expand("${parent.json?}", &values(&cut)).is_ok());
}

#[test]
fn a_text_that_grows_too_long_fails_and_drops_no_placeholder() {
    let results = [result_of("g/a", &"x".repeat(10_000))];
    assert_eq!(
        try_expand(&"${parent.message}".repeat(200), &values(&results)),
        Err(Reason::ParamsTooLong)
    );
}

#[test]
fn renaming_rewrites_only_the_placeholders_of_that_job() {
    let renamed = rename_jobs(
        "g/a ${Parent.JSON? : G/A} ${parent.message:g/b} ${parent.message} ${x:g/a}",
        |name| refers_to(name, "g/a").then(|| "h/c".to_owned()),
    );
    assert_eq!(
        renamed,
        "g/a ${parent.json?:h/c} ${parent.message:g/b} ${parent.message} ${x:g/a}"
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_passes_the_check_is_filled_in(tail in "[-+@:%#yMdHmsow'0-9日 ]{0,12}") {
        let text = format!("${{scheduled {tail}}}");
        prop_assert_eq!(check(&text).is_ok(), !expand(&text, &values(&[])).starts_with("${scheduled"));
    }
}

#[test]
fn a_secret_is_filled_in_only_in_a_tasks_own_text() {
    let secrets = [("KEY".to_owned(), "a&b ${run.id}".to_owned())].into();
    let results = [result_of("billing/collect", "${secret.KEY}")];
    let mut expansion = Expansion::new(Values {
        shard_params: Some("${secret.KEY}"),
        ..values(&results)
    });
    assert_eq!(
        expansion.url("/?key=${ Secret.key }", &secrets),
        "/?key=a%26b%20%24%7Brun.id%7D"
    );
    assert_eq!(
        expansion.body(
            "${secret.KEY}|${secret.OTHER}|${shard.params}|${parent.message}",
            &secrets
        ),
        "a&b ${run.id}|${secret.OTHER}|${secret.KEY}|${secret.KEY}"
    );
    assert_eq!(
        Expansion::header("${run.id} ${secret.KEY}", &secrets),
        "${run.id} a&b ${run.id}"
    );
    assert_eq!(
        expansion.params("${secret.KEY} ${shard.params}"),
        "${secret.KEY} ${secret.KEY}"
    );
}
