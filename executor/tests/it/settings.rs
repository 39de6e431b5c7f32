//! How the settings are checked at the start.

use onbeat_executor::Executor;
use tokio::net::TcpListener;

use crate::rig::Rig;

#[tokio::test]
async fn a_bad_setting_stops_the_start_with_a_sentence_that_names_it() {
    let rig = Rig::new().await;
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let file = rig.folder.path().join("file");
    std::fs::write(&file, "").unwrap();
    let bare = || {
        Executor::builder("billing")
            .server(&rig.admin.url)
            .log_dir(rig.folder.path())
    };
    let linked = || bare().token("t").handler("idle", |_| async { Ok(()) });

    for (builder, cause) in [
        (Executor::builder(" "), "`group` is empty"),
        (bare(), "`token` is missing"),
        (bare().token("t"), "`handler` is missing"),
        (linked().token("a\nb"), "`token` contains a line break"),
        (linked().capacity(0), "`capacity` must be at least 1"),
        (
            linked().label("zone", " "),
            "`label` \"zone=\" needs a name and a value",
        ),
        (linked().label("zone", "a b"), "each one word"),
        (
            linked().label("zone", "sh").label("Zone", "bj"),
            "`label` \"zone\" is given two values",
        ),
        (
            rig.builder().label("zone", "sh"),
            "`label` cannot go with `listen`; an administrator",
        ),
        (
            rig.builder().reserved(),
            "`reserved` cannot go with `listen`",
        ),
        (linked().name("a/b"), "`name` must be one line"),
        (linked().name("x".repeat(65)), "`name` must be one line"),
        (
            linked().advertise("http://localhost"),
            "`advertise` needs `listen`",
        ),
        (linked().state_dir(&file), "another folder with `state_dir`"),
        (
            linked().on_start(|| async { Err("no pool".into()) }),
            "a start hook of the executor failed",
        ),
        (
            bare().token("t").listen(([127, 0, 0, 1], 0)),
            "`handler` is missing",
        ),
        (rig.builder().token(" \r\n"), "`token` is missing"),
        (rig.builder().token("a\nb"), "`token` contains a line break"),
        (rig.builder_for(""), "`server` is missing"),
        (
            rig.builder().advertise("ftp://localhost"),
            "`advertise` \"ftp://localhost\" is not a URL",
        ),
        (
            rig.builder().keep_logs_days(0),
            "`keep_logs_days` must be at least 1",
        ),
        (
            rig.builder().handler("echo ", |_| async { Ok(()) }),
            "\"echo\" is registered twice",
        ),
        (
            rig.builder().listen(taken.local_addr().unwrap()),
            "cannot listen on 127.0.0.1:",
        ),
        (rig.builder().log_dir(&file), "cannot write to"),
    ] {
        let error = builder.start().await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(rig.admin.state.borrow().calls.is_empty());
}

#[tokio::test]
async fn a_token_read_from_a_file_works_and_an_executor_can_start_in_a_task() {
    let rig = Rig::new().await;
    let builder = rig
        .builder()
        .token(format!("\u{feff}{}\r\n", crate::constants::TOKEN));
    assert!(!format!("{builder:?}").contains(crate::constants::TOKEN));
    let _executor = tokio::spawn(builder.start()).await.unwrap().unwrap();
    rig.admin
        .wait_until(|state| !state.registered.is_empty())
        .await;
}
