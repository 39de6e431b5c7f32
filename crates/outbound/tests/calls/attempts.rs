//! What a call takes from its attempt: secrets and a trace.

use onbeat_outbound::CallAttempt;
use onbeat_protocol::link::{CallError, Diagnosis, Masker};

use super::*;

const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn with_secret(secret: &str) -> CallAttempt<'static> {
    CallAttempt {
        masker: Masker::new([secret]),
        ..CallAttempt::default()
    }
}

fn plain(url: String, body: &str) -> HttpCall {
    HttpCall {
        secret_headers: BTreeMap::new(),
        body: body.into(),
        ..post(url)
    }
}

async fn call_for(call: HttpCall, attempt: CallAttempt<'_>) -> CallOutcome {
    let client = HttpClient::new(Loopback::All).unwrap();
    client.call_for(&call, attempt).await
}

#[tokio::test]
async fn the_attempts_traceparent_is_sent_unless_the_call_has_its_own() {
    let (url, received) = start_server().await;
    for (headers, expected) in [
        (BTreeMap::new(), TRACEPARENT),
        (headers("TraceParent", "mine"), "mine"),
    ] {
        let attempt = CallAttempt {
            traceparent: Some(TRACEPARENT),
            ..CallAttempt::default()
        };
        let call = post(format!("{url}/200"));
        call_for(HttpCall { headers, ..call }, attempt).await;
        let (_, sent, _) = received.lock().unwrap().remove(0);
        assert_eq!(sent["traceparent"], expected);
    }
}

#[tokio::test]
async fn a_secret_is_masked_in_the_url_however_that_is_escaped() {
    let (url, _) = start_server().await;
    let secret = "a b\"密'{c}";
    let call = plain(format!("{url}/200?key={secret}#{secret}"), "");
    let log = call_for(call, with_secret(secret)).await.log;
    assert!(
        log.starts_with(&format!("> POST {url}/200?key=***#***\n")),
        "{log}"
    );

    let whole = format!("{url}/200?key=1").replace("//", "//user:password@");
    let log = call_for(plain(whole.clone(), ""), with_secret(&whole))
        .await
        .log;
    assert!(log.starts_with("> POST ***\n"), "{log}");
}

#[tokio::test]
async fn a_secret_that_overlaps_a_secret_header_leaves_no_remainder() {
    let (url, _) = start_server().await;
    let log = call_for(post(url + "/echo"), with_secret("token s3c"))
        .await
        .log;
    assert!(log.ends_with("\n***\n"), "{log}");
}

#[tokio::test]
async fn a_long_reply_is_not_cut_inside_an_attempts_secret() {
    let call = HttpCall {
        expect_status: vec![204],
        ..plain(start_server().await.0 + "/long", "")
    };
    let log = call_for(call, with_secret("s3cr3t")).await.log;
    assert!(log.ends_with("xx\n[The reply is cut here, at 1 MB]\n"));
}

#[tokio::test]
async fn a_url_or_a_body_with_a_secret_follows_no_redirect_to_another_origin() {
    let (url, _) = start_server().await;
    let (other, elsewhere) = start_server().await;
    for call in [
        plain(format!("{url}/307?{other}/200"), "s3cr3t"),
        plain(format!("{url}/302?{other}/200?s3cr3t"), ""),
    ] {
        let outcome = call_for(call, with_secret("s3cr3t")).await;
        let origin = other.clone();
        let error = CallError::SecretRedirected { origin };
        assert_eq!(outcome.diagnosis, Some(Diagnosis::CallFailed { error }));
    }
    assert!(elsewhere.lock().unwrap().is_empty());

    for call in [
        plain(format!("{url}/307?/200"), "s3cr3t"),
        plain(format!("{url}/303?{other}/200"), "s3cr3t"),
        plain(format!("{url}/307?{other}/200"), "public"),
    ] {
        assert!(call_for(call, with_secret("s3cr3t")).await.succeeded);
    }
    let elsewhere = elsewhere.lock().unwrap();
    let bodies = Vec::from_iter(elsewhere.iter().map(|(_, _, body)| body.as_str()));
    assert_eq!(bodies, ["", "public"]);
}

#[tokio::test]
async fn a_list_of_items_with_a_secret_fails_the_call() {
    let call = plain(start_server().await.0 + "/list?0", "");
    assert!(
        call_for(call.clone(), with_secret("s3cr3t"))
            .await
            .succeeded
    );
    let attempt = CallAttempt {
        lists_items: true,
        ..with_secret("s3cr3t")
    };
    let outcome = call_for(call, attempt).await;
    assert!(!outcome.succeeded && outcome.list.is_none());
    assert_eq!(outcome.diagnosis, Some(Diagnosis::SecretInItem));
}
