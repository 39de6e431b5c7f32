//! What XXL-JOB allows and Onbeat does not.

use super::*;
use crate::harness::mock::Mock;

#[tokio::test]
async fn a_browser_changes_nothing_by_get_or_from_another_site() {
    let server = server_with(&[]).await;
    let script = Script::older(&server).await;
    let start = format!(
        "/jobinfo/start?id={}",
        script.add("nightly", json!({})).await
    );
    for (name, value) in [
        ("sec-fetch-site", "none"),
        ("referer", "https://other.example/"),
        ("origin", "null"),
    ] {
        assert_refused(
            &reply(script.request("GET", &start).header(name, value)).await,
            "GET from a browser",
        );
        assert_eq!(
            reply(
                script
                    .request("GET", "/jobinfo/pageList")
                    .header(name, value)
            )
            .await["recordsTotal"],
            1
        );
    }
    for path in [start.as_str(), "/login?userName=admin&password=long+enough"] {
        let forged = script
            .request("POST", path)
            .header("origin", "https://other.example");
        assert_refused(&reply(forged).await, "another site");
    }
    assert!(server.items("/jobs?status=started").await.is_empty());

    let as_hutool = script
        .request("GET", &start)
        .header("user-agent", "Mozilla/5.0 Hutool")
        .header("accept", "text/html");
    assert_eq!(reply(as_hutool).await["code"], 200);
}

#[tokio::test]
async fn no_request_can_offer_an_address_to_call() {
    let server = server_with(&[]).await;
    let script = Script::older(&server).await;
    let bait = Mock::agreeable().await;
    let id = script.add("nightly", json!({})).await;
    let trigger = json!({"id": id, "addressList": bait.address});
    script
        .refused("/jobinfo/trigger", trigger.clone(), "no executor named")
        .await;
    assert_refused(
        &with_token(&server, API_TOKEN, "", "/api/triggerJob", trigger).await,
        "no executor named",
    );
    assert!(server.items("/runs").await.is_empty());

    let executor = Mock::agreeable().await;
    server
        .register(EXECUTOR_TOKEN, "billing", &executor.address)
        .await;
    let run = server.trigger(&id).await;
    server.await_run(&run, "running").await;
    script
        .post(
            "/joblog/logDetailCat",
            json!({"logId": run, "executorAddress": bait.address, "triggerTime": 1}),
        )
        .await;
    assert_eq!((executor.calls("/log").len(), bait.all().len()), (1, 0));
}

#[tokio::test]
async fn an_executors_token_manages_its_own_groups_jobs_and_no_code() {
    let server = server_with(&[]).await;
    let listed = Mock::agreeable().await;
    let sales = json!({"name": "sales", "tokenless": true, "scripts": true, "addresses": [{"address": listed.address, "token": "its-own"}]});
    let token = server.call("POST", "/groups", sales).await["token"]
        .as_str()
        .unwrap()
        .to_owned();
    let foreign = server.job("nightly", json!({})).await;
    let add = async |token: &str, group: &str, fields: Value| {
        with_token(
            &server,
            token,
            group,
            "/xxl-job-admin/api/addJob",
            with(job_form("new"), fields),
        )
        .await
    };

    for (token, group) in [
        ("", "sales"),
        ("its-own", "sales"),
        ("default_token", "sales"),
        (&token, "billing"),
        (EXECUTOR_TOKEN, "local"),
        (EXECUTOR_TOKEN, "sales"),
    ] {
        assert_refused(
            &add(token, group, json!({"jobGroup": 3})).await,
            "XXL-JOB-ACCESS-TOKEN",
        );
    }
    assert_refused(
        &add(&token, "sales", json!({"jobGroup": 2})).await,
        "own groups alone",
    );
    for action in [
        "updateJob",
        "removeJob",
        "startJob",
        "stopJob",
        "triggerJob",
    ] {
        let reply = with_token(
            &server,
            &token,
            "sales",
            &format!("/api/{action}"),
            json!({"id": foreign}),
        )
        .await;
        assert_refused(&reply, "own groups alone");
    }
    for code in [
        json!({"glueType": "GLUE_SHELL", "glueSource": "true"}),
        json!({"executorHandler": "commandJobHandler"}),
    ] {
        assert_refused(
            &add(&token, "sales", with(code, json!({"jobGroup": 3}))).await,
            "right",
        );
    }
    assert_refused(
        &add(
            &token,
            "sales",
            json!({"jobGroup": 3, "childJobId": foreign}),
        )
        .await,
        "childJobId",
    );
    assert_eq!(
        add(&token, "sales", json!({"jobGroup": 3})).await["code"],
        200
    );
    assert_eq!(server.get(&format!("/jobs/{foreign}")).await["revision"], 1);

    let script = Script::older(&server).await;
    assert!(
        !script
            .ok("/jobgroup/loadById", json!({"id": 3}))
            .await
            .to_string()
            .contains(&token)
    );
    script
        .refused(
            "/jobgroup/update",
            json!({"id": 3, "accessToken": "default_token"}),
            "accessToken",
        )
        .await;
}

#[tokio::test]
async fn an_imported_token_manages_jobs_only_if_it_is_one_groups_alone_and_not_well_known() {
    let server = server_with(&[]).await;
    let groups = json!([
        {"id": 11, "app_name": "sales"},
        {"id": 12, "app_name": "stock"},
        {"id": 13, "app_name": "sample", "token": "default_token"},
        {"id": 14, "app_name": "search", "token": EXECUTOR_TOKEN},
        {"id": 15, "app_name": "orders", "token": "of-orders-alone"},
    ]);
    let import = json!({"zone": "UTC", "token": "of-two-groups", "allow_weak_token": true, "groups": groups});
    server.call("POST", "/import/xxl-job", import).await;
    let add = async |token: &str, group: &str, id: i32| {
        with_token(
            &server,
            token,
            group,
            "/api/addJob",
            with(job_form("new"), json!({"jobGroup": id})),
        )
        .await
    };
    for (token, group, id) in [
        ("of-two-groups", "sales", 11),
        ("default_token", "sample", 13),
        (EXECUTOR_TOKEN, "search", 14),
    ] {
        assert_refused(&add(token, group, id).await, "and of no other");
    }
    assert!(server.items("/jobs").await.is_empty());
    assert_eq!(add("of-orders-alone", "orders", 15).await["code"], 200);

    let renewed = server
        .call("POST", "/groups/11/token", json!({"overlap": "1h"}))
        .await;
    assert_eq!(
        add(renewed["token"].as_str().unwrap(), "sales", 11).await["code"],
        200
    );
    // The executors of `sales` may still use the old token.
    assert_refused(&add("of-two-groups", "stock", 12).await, "and of no other");
}

#[tokio::test]
async fn an_executors_token_may_choose_a_scripts_argument_but_no_command_line() {
    let server = server_with(&[]).await;
    let token = server.call("POST", "/groups/2/token", "").await["token"]
        .as_str()
        .unwrap()
        .to_owned();
    let script = server
        .job(
            "script",
            json!({"task": {"script": {"language": "shell", "source": "true"}}}),
        )
        .await;
    let command = server
        .job("commandJobHandler", json!({"params": "true"}))
        .await;
    for path in ["/api/updateJob", "/api/triggerJob"] {
        let call = async |id: &Value, param: &str| {
            let body = json!({"id": id, "executorParam": param, "glueSource": "false"});
            with_token(&server, &token, "billing", path, body).await
        };
        assert_eq!(call(&script, "other").await["code"], 200);
        assert_eq!(call(&command, "true").await["code"], 200);
        assert_refused(&call(&command, "false").await, "the right");
    }
    let source = Script::older(&server).await.job(&script).await["glueSource"].to_string();
    assert!(source.contains("true"), "{source}");
}

#[tokio::test]
async fn a_cookie_takes_the_right_password_opens_this_door_alone_and_ends_with_the_password() {
    let server = server_with(&[]).await;
    let stranger = Script::at(server.url.clone());
    let response = stranger
        .form(
            "/login",
            &json!({"userName": "admin", "password": "123456"}),
        )
        .send()
        .await
        .unwrap();
    assert!(!response.headers().contains_key("set-cookie"));
    assert_refused(&response.json().await.unwrap(), "password is wrong");
    assert_has(
        &server.items("/audit").await[0],
        json!({"action": "failed_sign_in", "door": "xxl_job_api"}),
    );

    let sign_in = stranger.form(
        "/auth/doLogin",
        &json!({"userName": "admin", "password": PASSWORD, "ifRemember": "on"}),
    );
    let response = sign_in
        .header("x-forwarded-proto", "https")
        .send()
        .await
        .unwrap();
    let cookie = response.headers()["set-cookie"].to_str().unwrap();
    assert!(
        ["HttpOnly", "SameSite=Strict", "Secure", "Max-Age"]
            .iter()
            .all(|part| cookie.contains(part)),
        "{cookie}"
    );

    let script = Script::at(server.url.clone())
        .sign_in("/auth/doLogin", "admin")
        .await;
    assert!(
        !users::is_signed_in(
            &server,
            &script
                .cookie
                .replace("xxl_job_login_token", "onbeat_session")
        )
        .await
    );
    let of_console = users::sign_in(&server, "admin", PASSWORD).await.unwrap();
    let borrower = Script {
        cookie: of_console.replace("onbeat_session", "xxl_job_login_token"),
        ..stranger
    };
    borrower
        .refused("/jobinfo/pageList", json!({}), "not logged in")
        .await;

    script.ok("/jobinfo/pageList", json!({})).await;
    server
        .call(
            "PUT",
            "/users/1",
            json!({"name": "admin", "admin": true, "password": "another one"}),
        )
        .await;
    script
        .refused("/jobinfo/pageList", json!({}), "not logged in")
        .await;
}
