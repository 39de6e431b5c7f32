//! The messages as each kind of peer writes and reads them.

use onbeat_protocol::xxl::*;
use serde::de::IgnoredAny;
use serde_json::{Value, from_value, json, to_value};

#[test]
fn a_run_request_is_exactly_twelve_fields_and_none_is_null() {
    let request = RunRequest {
        job_id: 3,
        handler: "nightly".into(),
        block_strategy: BlockStrategy::Cover,
        log_id: i64::MAX,
        log_time: 9,
        glue_type: RunRequest::BEAN.into(),
        shard_total: 1,
        ..RunRequest::default()
    };
    let wire = json!({
        "jobId": 3, "executorHandler": "nightly", "executorParams": "", "executorBlockStrategy": "COVER_EARLY",
        "executorTimeout": 0, "logId": i64::MAX, "logDateTime": 9, "glueType": "BEAN", "glueSource": "",
        "glueUpdatetime": 0, "broadcastIndex": 0, "broadcastTotal": 1,
    });
    assert_eq!(to_value(&request).unwrap(), wire);
    assert_eq!(from_value::<RunRequest>(wire).unwrap(), request);
}

#[test]
fn reading_takes_what_gson_takes() {
    let wire = json!({
        "jobId": "7", "logId": 8.0, "executorParams": 5, "executorHandler": null, "executorTimeout": null,
        "executorBlockStrategy": "NEW_STRATEGY", "unknown": {},
    });
    let expected = RunRequest {
        job_id: 7,
        log_id: 8,
        params: "5".into(),
        ..RunRequest::default()
    };
    assert_eq!(from_value::<RunRequest>(wire).unwrap(), expected);
}

#[test]
fn a_value_that_does_not_fit_is_refused_and_never_wrapped_or_rounded() {
    for wire in [
        json!({"jobId": 1u32 << 31}),
        json!({"logId": 1.5}),
        json!({"logId": 1e18}),
        json!({"glueType": {}}),
    ] {
        assert!(from_value::<RunRequest>(wire.clone()).is_err(), "{wire}");
    }
}

#[test]
fn a_registration_has_the_three_registry_fields() {
    let wire = json!({"registryGroup": "EXECUTOR", "registryKey": "billing", "registryValue": "http://a/"});
    assert_eq!(
        to_value(Registration::executor("billing", "http://a/")).unwrap(),
        wire
    );
    assert_eq!(
        from_value::<Registration>(wire).unwrap(),
        Registration::executor("billing", "http://a/")
    );
}

#[test]
fn a_log_request_writes_both_spellings_of_the_time_and_reads_either() {
    let request = LogRequest {
        log_id: 7,
        log_time: 9,
        from_line: 2,
    };
    let both = json!({"logId": 7, "logDateTim": 9, "logDateTime": 9, "fromLineNum": 2});
    assert_eq!(to_value(request).unwrap(), both);
    let one = |time: &str| json!({"logId": 7, time: 9, "fromLineNum": 2});
    for wire in [both, one("logDateTim"), one("logDateTime")] {
        assert_eq!(from_value::<LogRequest>(wire).unwrap(), request);
    }
}

#[test]
fn a_reply_writes_its_payload_under_both_keys_and_reads_either() {
    let page = LogPage {
        from_line: 1,
        to_line: 2,
        text: "a\nb\n".into(),
        is_end: true,
    };
    let payload = json!({"fromLineNum": 1, "toLineNum": 2, "logContent": "a\nb\n", "isEnd": true});
    let both = json!({"code": 200, "msg": null, "content": payload, "data": payload});
    assert_eq!(to_value(Reply::with(&page)).unwrap(), both);
    for wire in [
        both,
        json!({"code": 200, "content": payload, "data": null}),
        json!({"code": "200", "data": payload}),
    ] {
        assert_eq!(
            from_value::<Reply<LogPage>>(wire).unwrap(),
            Reply::with(page.clone())
        );
    }
    assert_eq!(
        to_value(Reply::ok()).unwrap(),
        json!({"code": 200, "msg": null})
    );
}

#[test]
fn a_failure_keeps_its_reason_whatever_its_form() {
    for wire in [
        json!({"code": 500, "msg": "busy", "content": ""}),
        json!([{"logId": 7, "handleCode": 500, "handleMsg": "busy"}]),
        json!([{"logId": 0, "executeResult": {"code": 500, "msg": "busy"}}]),
    ] {
        assert_eq!(
            from_value::<Reply<LogPage>>(wire).unwrap(),
            Reply::failure("busy")
        );
    }
}

#[test]
fn a_body_without_a_code_is_neither_success_nor_refusal() {
    for wire in [
        json!({}),
        json!({"code": null}),
        json!({"code": "ok"}),
        json!([]),
        json!([200]),
        json!("ok"),
    ] {
        assert!(
            from_value::<Reply<IgnoredAny>>(wire.clone()).is_err(),
            "{wire}"
        );
    }
    assert!(
        from_value::<Reply<IgnoredAny>>(json!({"code": 200, "data": [1]}))
            .unwrap()
            .is_success()
    );
}

#[test]
fn a_callback_is_written_for_every_admin_and_read_from_every_executor() {
    let batch = |wrapped| CallbackBatch {
        items: vec![Callback {
            log_id: 7,
            log_time: 9,
            code: TIMEOUT,
            message: "late".into(),
        }],
        wrapped,
    };
    let nested = json!({"code": 502, "msg": "late"});
    let superset = json!({
        "logId": 7, "logDateTim": 9, "logDateTime": 9, "handleCode": 502, "handleMsg": "late", "executeResult": nested,
    });
    assert_eq!(to_value(batch(false)).unwrap(), json!([superset]));
    assert_eq!(
        to_value(batch(true)).unwrap(),
        json!({"callbackList": [superset]})
    );

    for item in [
        superset,
        json!({"logId": 7, "logDateTim": 9, "executeResult": nested}),
        json!({"logId": 7, "logDateTim": 9, "handleCode": 0, "executeResult": nested}),
        json!({"logId": 7, "logDateTime": 9, "handleCode": 502, "handleMsg": "late"}),
    ] {
        assert_eq!(
            from_value::<CallbackBatch>(json!([item])).unwrap(),
            batch(false)
        );
        assert_eq!(
            from_value::<CallbackBatch>(json!({"callbackList": [item]})).unwrap(),
            batch(true)
        );
    }
}

#[test]
fn an_unusable_item_is_dropped_and_an_odd_one_kept() {
    let batch: CallbackBatch = from_value(json!([
        null,
        {"handleCode": 200},
        {"logId": 1, "handleCode": "fine"},
        {"logId": 2, "logDateTim": "today", "handleCode": 200, "handleMsg": {"sent": 12}},
        {"logId": 3, "executeResult": null},
    ]))
    .unwrap();
    let items: Vec<_> = batch
        .items
        .iter()
        .map(|item| (item.log_id, item.code, item.message.as_str()))
        .collect();
    assert_eq!(items, [(2, 200, r#"{"sent":12}"#), (3, 0, "")]);

    for wire in [json!({}), json!({"logId": 1}), Value::Null] {
        assert!(from_value::<CallbackBatch>(wire).is_err());
    }
}

#[test]
fn no_message_costs_a_batch_any_of_its_results() {
    let nested = "[".repeat(200) + &"]".repeat(200);
    for (message, read) in [
        (r#""cut \ud83d""#, "cut \u{fffd}"),
        (r#"{"rate": NaN}"#, r#"{"rate":"NaN"}"#),
        ("1e999", "1e999"),
        (&nested, &nested),
    ] {
        let items = format!(
            r#"[{{"logId":1,"handleCode":200,"handleMsg":"fine"}}, {{"logId":2,"handleCode":500,"handleMsg":{message}}}]"#
        );
        for body in [format!(r#" {{"callbackList": {items}}}"#), items] {
            let batch: CallbackBatch = onbeat_protocol::json::from_str(&body).unwrap();
            let results: Vec<_> = batch
                .items
                .iter()
                .map(|item| (item.log_id, item.code, item.message.as_str()))
                .collect();
            assert_eq!(results, [(1, 200, "fine"), (2, 500, read)]);
        }
    }
}

#[test]
fn a_large_batch_comes_in_bounded_parts_with_only_the_start_of_each_message() {
    let mut items = Vec::from_iter((1..=25_000).map(|id| json!({"logId": id, "handleCode": 200})));
    let text = "\u{1}对".repeat(200_000);
    items[0]["handleMsg"] = json!(text);
    items[1] = json!({"logId": 2, "executeResult": {"msg": {"a": vec![0; 200_000]}, "code": 500}});
    // A list may be a fan-out's items, and is kept whole.
    let list = json!(vec![0; 200_000]);
    items[2]["handleMsg"] = list.clone();
    items[3]["handleMsg"] = json!(list.to_string());
    let body = json!({"callbackList": items}).to_string();

    let parts = Vec::from_iter(CallbackReader::new(&body).unwrap());
    assert!(parts.iter().all(|part| part.len() <= 10_000));
    let results = parts.concat();
    assert!(results.iter().map(|result| result.log_id).eq(1..=25_000));
    let kept = results[0].message.trim_end_matches('\u{fffd}');
    assert!(text.starts_with(kept) && (15_001..100_000).contains(&kept.chars().count()));
    assert!(results[1].code == 500 && results[1].message.starts_with(r#"{"a":[0,0,"#));
    assert!(results[1].message.len() < 200_000);
    assert_eq!(
        [&results[2].message, &results[3].message],
        [&list.to_string(); 2]
    );
    assert!(CallbackReader::new(&body[..body.len() - 1]).is_err());
}

#[test]
fn a_batch_is_read_with_the_stray_bytes_and_numbers_of_other_languages() {
    let body = b"[{\"logId\": 1, \"handleCode\": 200, \"rate\": NaN, \"handleMsg\": \"a\xffb\"}]";
    let results = Vec::from_iter(CallbackReader::new(body).unwrap().flatten());
    assert_eq!(results[0].message, "a\u{fffd}b");
}

#[test]
fn a_reply_of_very_many_values_is_refused() {
    let reply = json!({"code": 200, "content": vec![0; 10_000]});
    let error = from_value::<Reply<IgnoredAny>>(reply).unwrap_err();
    assert!(error.to_string().contains("more than 10000 values"));
}

#[test]
fn a_long_list_of_items_is_read_whole_after_spaces_or_a_byte_order_mark() {
    let list = json!(Vec::from_iter(0..100_000)).to_string();
    for preamble in ["", " \r\n", "\u{feff}"] {
        let message = format!("{preamble}{list}");
        let body = json!([{"logId": 1, "handleCode": 200, "handleMsg": message}]).to_string();
        let results = Vec::from_iter(CallbackReader::new(body).unwrap().flatten());
        assert!(results[0].message == message, "{preamble:?}");
    }
}
