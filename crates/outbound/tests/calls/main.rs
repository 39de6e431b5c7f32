//! Real calls to servers on loopback.

#![allow(
    clippy::unwrap_used,
    reason = "a failure in a fixture is a failure of the test"
)]

mod attempts;
mod proxy;
mod tls;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use onbeat_outbound::{CallOutcome, HttpClient, Loopback};
use onbeat_protocol::link::HttpCall;
use tokio::net::TcpListener;

type ReceivedRequests = Arc<Mutex<Vec<(Method, HeaderMap, String)>>>;

/// Starts a server and returns its URL. The path chooses the reply: `/307?URL` redirects, `/echo` quotes the request's
/// headers, `/long` passes the body limit, `/typed` answers in GBK with the request's `Accept` as its type, `/list?N`
/// gives a JSON array and N spaces, and `/hang` never answers.
async fn start_server() -> (String, ReceivedRequests) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let received = ReceivedRequests::default();
    let recorder = received.clone();
    let router = Router::new().fallback(
        async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            recorder
                .lock()
                .unwrap()
                .push((method, headers.clone(), body));
            answer(&uri, &headers).await
        },
    );
    tokio::spawn(async { axum::serve(listener, router).await });
    (url, received)
}

async fn answer(uri: &Uri, headers: &HeaderMap) -> Response {
    match &uri.path()[1..] {
        "echo" => (
            [("set-cookie", "session=crumb")],
            format!("{headers:?}\r\ntoken s3cr3t"),
        )
            .into_response(),
        "long" => format!("{}s3cr3t and more", "x".repeat((1 << 20) - 4)).into_response(),
        "typed" => {
            let content_type = [("content-type", headers["accept"].clone())];
            (content_type, &b"\xb6\xd4\xd5\xcb s3cr3t"[..]).into_response()
        }
        "list" => format!(
            r#"["s3cr3t"]{}"#,
            " ".repeat(uri.query().unwrap().parse().unwrap())
        )
        .into_response(),
        "hang" => std::future::pending().await,
        status => {
            let location = [("location", uri.query().unwrap_or(uri.path()))];
            (status.parse::<StatusCode>().unwrap(), location).into_response()
        }
    }
}

fn headers(name: &str, value: &str) -> BTreeMap<String, String> {
    [(name.to_owned(), value.to_owned())].into()
}

fn post(url: String) -> HttpCall {
    let secret_headers = headers("X-Key", "Bearer s3cr3t");
    HttpCall {
        method: "POST".into(),
        url,
        secret_headers,
        body: "{}".into(),
        ..HttpCall::default()
    }
}

async fn call(call: HttpCall) -> CallOutcome {
    HttpClient::new(Loopback::All)
        .unwrap()
        .call(&call, "run-7")
        .await
}

#[tokio::test]
async fn a_call_carries_its_key_and_secrets_and_the_log_shows_no_secret() {
    let (url, received) = start_server().await;
    let exchange = call(post(format!("{url}/echo").replace("//", "//user:hunter2@"))).await;
    assert_eq!(
        (exchange.succeeded, exchange.message.as_str()),
        (true, "HTTP 200 OK")
    );
    let (_, sent, body) = received.lock().unwrap().remove(0);
    let sent = ["idempotency-key", "content-type", "x-key"].map(|name| sent[name].clone());
    assert_eq!(sent, ["run-7", "application/json", "Bearer s3cr3t"]);
    assert_eq!(body, "{}");
    let log = exchange.log;
    assert!(
        log.starts_with(&format!("> POST {url}/echo\n")) && log.ends_with("\ntoken [secret]\n"),
        "{log}"
    );
    assert!(
        ["s3cr3t", "crumb", "hunter2", "\r"]
            .iter()
            .all(|secret| !log.contains(secret)),
        "{log}"
    );
}

#[tokio::test]
async fn a_calls_own_idempotency_key_is_kept_and_a_body_that_is_not_json_gets_no_content_type() {
    let (url, received) = start_server().await;
    call(HttpCall {
        headers: headers("Idempotency-Key", "mine"),
        body: "a=1".into(),
        ..post(url + "/200")
    })
    .await;
    let (_, sent, _) = received.lock().unwrap().remove(0);
    assert!(sent["idempotency-key"] == "mine" && !sent.contains_key("content-type"));
}

#[tokio::test]
async fn the_status_decides_and_a_failure_is_not_retried() {
    let (url, received) = start_server().await;
    for (status, expect_status, succeeded, message) in [
        (503, vec![], false, "HTTP 503 Service Unavailable"),
        (
            200,
            vec![201, 204],
            false,
            "HTTP 200 OK; expected 201 or 204",
        ),
        (302, vec![302], true, "HTTP 302 Found"),
    ] {
        let exchange = call(HttpCall {
            expect_status,
            ..post(format!("{url}/{status}"))
        })
        .await;
        assert_eq!(
            (exchange.succeeded, exchange.message.as_str()),
            (succeeded, message)
        );
    }
    assert_eq!(received.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn loopback_sees_nothing_unless_it_is_allowed_by_address_or_by_name() {
    let (url, received) = start_server().await;
    for url in [url.replace("127.0.0.1", "localhost"), url] {
        let CallOutcome {
            succeeded, message, ..
        } = HttpClient::new(Loopback::default())
            .unwrap()
            .call(&post(url), "")
            .await;
        assert!(
            !succeeded && message.starts_with("Blocked: ") && message.contains("can allow"),
            "{message}"
        );
    }
    assert!(received.lock().unwrap().is_empty());
}

#[tokio::test]
async fn secrets_follow_a_redirect_only_within_the_origin() {
    let (url, first_origin) = start_server().await;
    let (other_url, second_origin) = start_server().await;
    assert!(
        call(post(format!("{url}/307?/302?{other_url}/200")))
            .await
            .succeeded
    );
    let last_request = |received: ReceivedRequests| {
        let (method, headers, body) = received.lock().unwrap().pop().unwrap();
        (method, headers.contains_key("x-key"), body)
    };
    assert_eq!(
        last_request(first_origin),
        (Method::POST, true, "{}".into())
    );
    assert_eq!(
        last_request(second_origin),
        (Method::GET, false, String::new())
    );
}

#[tokio::test]
async fn redirects_end_after_five_and_lead_only_to_http_urls() {
    let (url, received) = start_server().await;
    assert!(
        call(post(format!("{url}/307")))
            .await
            .message
            .contains("more than 5 times")
    );
    assert_eq!(received.lock().unwrap().len(), 6);
    assert!(
        call(post(format!("{url}/302?file:///nothing")))
            .await
            .message
            .contains("not file:")
    );
}

#[tokio::test]
async fn a_failure_has_a_diagnosis_unless_that_would_hold_a_secret() {
    let (url, _) = start_server().await;
    let plain = call(post(format!("{url}/302?ftp://nothing"))).await;
    assert_eq!(plain.diagnosis.unwrap().to_string(), plain.message);

    let quoting = call(post(format!("{url}/302?s3cr3t://nothing"))).await;
    assert!(quoting.message.ends_with("not [secret]:"), "{quoting:?}");
    assert_eq!(quoting.diagnosis, None);
}

#[tokio::test]
async fn a_long_reply_is_cut_and_not_inside_a_secret() {
    let exchange = call(HttpCall {
        expect_status: vec![204],
        ..post(start_server().await.0 + "/long")
    })
    .await;
    assert!(!exchange.succeeded);
    let end = "xx\n[The reply is cut here, at 1 MB]\n";
    assert!(exchange.log.ends_with(end));
}

#[tokio::test]
async fn only_the_start_of_a_successful_reply_is_logged() {
    let exchange = call(post(start_server().await.0 + "/long")).await;
    assert!(exchange.succeeded);
    let label = "[The reply is cut here, at 4 KB, because the call succeeded]";
    let end = format!("\n{}\n{label}\n", "x".repeat(4096));
    assert!(exchange.log.ends_with(&end));
}

#[tokio::test]
async fn a_silent_server_times_the_call_out() {
    let exchange = call(HttpCall {
        timeout_ms: 50,
        ..post(start_server().await.0 + "/hang")
    })
    .await;
    assert_eq!((exchange.succeeded, exchange.timed_out), (false, true));
    assert_eq!(exchange.message, "No complete reply within 0.05 s");
}

#[tokio::test]
async fn a_call_that_cannot_be_sent_says_why() {
    let (url, received) = start_server().await;
    for (invalid_call, cause) in [
        (post("/path".into()), "whole http://"),
        (
            HttpCall {
                method: "GE T".into(),
                ..post(url.clone())
            },
            "not an HTTP method",
        ),
        (
            HttpCall {
                headers: headers("a b", ""),
                ..post(url.clone())
            },
            "not a header's name",
        ),
        (
            HttpCall {
                headers: headers("a", "1\r\nb: 2"),
                ..post(url.clone())
            },
            "line break",
        ),
    ] {
        let message = call(invalid_call).await.message;
        assert!(message.contains(cause), "{message}");
    }
    assert!(received.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_reply_is_decoded_by_the_charset_that_it_declares_and_otherwise_as_utf_8() {
    let (url, _) = start_server().await;
    let garbled = "\u{fffd}".repeat(4);
    for (content_type, text) in [
        ("text/plain;charset=GBK", "对账"),
        ("application/json; Charset=\"gb2312\"", "对账"),
        ("text/plain; charset=ISO-8859-1", "¶ÔÕË"),
        ("text/plain", &garbled),
        ("text/plain; charset=unheard-of", &garbled),
    ] {
        let request = HttpCall {
            headers: headers("Accept", content_type),
            ..post(format!("{url}/typed"))
        };
        let client = HttpClient::new(Loopback::All).unwrap();
        let reply = client.fetch(&request).await.unwrap();
        assert_eq!(reply.body, format!("{text} s3cr3t"), "{content_type}");
        let log = call(request).await.log;
        assert!(log.ends_with(&format!("\n{text} [secret]\n")), "{log}");
    }
}

#[tokio::test]
async fn only_a_whole_array_in_a_successful_reply_is_a_list() {
    let (url, _) = start_server().await;
    let list = call(post(format!("{url}/list?5000"))).await.list;
    assert_eq!(list, Some(format!(r#"["[secret]"]{}"#, " ".repeat(5000))));
    let unexpected = HttpCall {
        expect_status: vec![201],
        ..post(format!("{url}/list?0"))
    };
    for other in [
        unexpected,
        post(format!("{url}/list?1048576")),
        post(format!("{url}/echo")),
    ] {
        assert_eq!(call(other).await.list, None);
    }
}
