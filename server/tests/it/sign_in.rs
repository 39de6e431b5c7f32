//! The sign-in rules, the second factor and the settings of company sign-in. The browser tests sign in through real
//! directories.

use totp_rs::{Builder, Secret};

use crate::docs::Reader;
use crate::harness::{free_port, serve};
use crate::start_up::refusal;
use crate::*;

/// This is the password of those whom `user_with_token` makes.
const PASSWORD: &str = "long enough";
const SEED: &str = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";

fn code_at(step: u64) -> String {
    let totp = Builder::new().with_secret(Secret::try_from_base32(SEED).unwrap());
    totp.build().unwrap().generate(step * 30).to_string()
}

fn present_step() -> u64 {
    chrono::Utc::now().timestamp().unsigned_abs() / 30
}

/// Gives the request that sets a second factor, with the code for the present time.
pub fn second_factor_draft() -> Value {
    json!({"password": PASSWORD, "seed": SEED, "code": code_at(present_step())})
}

/// Makes the administrator `ann` with a second factor. Gives her id, and the time step whose code she has used.
async fn ann_with_a_second_factor(server: &Server) -> (Value, u64) {
    let (id, token) = server
        .user_with_token("ann", json!({"admin": true}), json!({"scope": "full"}))
        .await;
    let step = present_step();
    let draft = json!({"password": PASSWORD, "seed": SEED.to_lowercase(), "code": code_at(step)});
    assert_eq!(
        server
            .send_as(&token, "PUT", "/me/second-factor", draft)
            .await
            .0,
        204
    );
    let own = format!("/users/{id}/second-factor");
    assert_eq!(server.send_as(&token, "DELETE", &own, "").await.0, 403);
    (id, step)
}

async fn post_form(server: &Server, path: &str, form: &[(&str, &str)]) -> reqwest::Response {
    let request = server
        .request("POST", path)
        .header("content-type", "application/x-www-form-urlencoded");
    request
        .body(serde_urlencoded::to_string(form).unwrap())
        .send()
        .await
        .unwrap()
}

async fn sign_in(server: &Server, password: &str, code: &str) -> u16 {
    let form = [
        ("name", "ann"),
        ("password", password),
        ("code", code),
        ("stay", "true"),
    ];
    post_form(server, "/console/sign_in", &form)
        .await
        .status()
        .as_u16()
}

async fn xxl_job_sign_in(server: &Server, name: &str) -> Value {
    let form = [("userName", name), ("password", PASSWORD)];
    post_form(server, "/login", &form)
        .await
        .json()
        .await
        .unwrap()
}

#[tokio::test]
async fn of_two_requests_with_one_code_only_one_signs_in() {
    let server = Server::start().await;
    let (_, step) = ann_with_a_second_factor(&server).await;
    let code = code_at(step + 1);
    assert_eq!(sign_in(&server, PASSWORD, "").await, 401);
    assert_eq!(sign_in(&server, "not her password", &code).await, 401);
    let mut statuses: [u16; 2] = tokio::join!(
        sign_in(&server, PASSWORD, &code),
        sign_in(&server, PASSWORD, &code)
    )
    .into();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 401]);
    let failures = server.items("/audit?action=failed_sign_in").await;
    assert_eq!(
        Value::from_iter(failures.iter().map(|entry| entry["after"].clone())),
        json!([{"cause": "wrong_code"}, null])
    );
}

#[tokio::test]
async fn wrong_codes_are_throttled_and_reset_password_removes_the_second_factor() {
    let server = Server::start().await;
    let (id, step) = ann_with_a_second_factor(&server).await;
    for _ in 0..5 {
        assert_eq!(sign_in(&server, PASSWORD, "12345").await, 401);
    }
    assert_eq!(sign_in(&server, PASSWORD, &code_at(step + 1)).await, 429);

    let reset = server
        .command(&["reset-password", "ann"])
        .output()
        .await
        .unwrap();
    let printed = String::from_utf8(reset.stdout).unwrap();
    assert_eq!(
        sign_in(&server, printed.split_whitespace().last().unwrap(), "").await,
        200
    );
    assert_eq!(
        server.get(&format!("/users/{id}")).await["second_factor"],
        false
    );
    assert_eq!(
        server
            .items("/audit?action=remove_second_factor")
            .await
            .len(),
        1
    );
}

#[tokio::test]
async fn xxl_jobs_login_is_no_way_round_a_second_factor() {
    let server = Server::start().await;
    let (id, _) = ann_with_a_second_factor(&server).await;
    let refused = xxl_job_sign_in(&server, "ann").await;
    assert!(
        refused["code"] == 500 && refused["msg"].as_str().unwrap().contains("second factor"),
        "{refused}"
    );
    server
        .call("DELETE", &format!("/users/{id}/second-factor"), "")
        .await;
    assert_eq!(xxl_job_sign_in(&server, "ann").await["code"], 200);
}

#[tokio::test]
async fn turning_passwords_off_ends_other_users_sign_ins_at_every_door_and_leaves_their_tokens() {
    let mut server = Server::start().await;
    let (_, token) = server.user_with_token("ann", json!({}), json!({})).await;
    server
        .user_with_token("root", json!({"admin": true}), json!({}))
        .await;
    let form = [("name", "ann"), ("password", PASSWORD), ("stay", "true")];
    let reply = post_form(&server, "/console/sign_in", &form).await;
    let cookie = reply.headers()["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let me = async |server: &Server| {
        server
            .request("POST", "/console/me")
            .header("cookie", cookie)
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_eq!(me(&server).await, 200);

    server.terminate().await;
    server.set("ONBEAT_PASSWORDS", "administrators");
    server.restart().await;
    assert_eq!(me(&server).await, 401);
    assert_eq!(sign_in(&server, PASSWORD, "").await, 401);
    assert_eq!(xxl_job_sign_in(&server, "ann").await["code"], 500);
    assert_eq!(xxl_job_sign_in(&server, "root").await["code"], 200);
    assert_eq!(server.send_as(&token, "GET", "/me", "").await.0, 200);
}

#[tokio::test]
async fn with_a_key_the_seed_is_not_among_the_databases_bytes() {
    let key = "7e".repeat(32);
    let mut server =
        Server::on_sqlite(&[("ONBEAT_API_TOKEN", API_TOKEN), ("ONBEAT_SECRET_KEY", &key)]).await;
    let (_, step) = ann_with_a_second_factor(&server).await;
    assert_eq!(sign_in(&server, PASSWORD, &code_at(step + 1)).await, 200);
    server.terminate().await;
    let files = std::fs::read_dir(server.folder.path().join("data")).unwrap();
    let bytes: Vec<_> = files
        .flat_map(|file| std::fs::read(file.unwrap().path()).unwrap_or_default())
        .collect();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains("last_step") && !text.contains(SEED));
}

#[tokio::test]
async fn bad_rules_are_refused_by_their_place_and_change_nothing() {
    let server = Server::for_scripts().await;
    let saved = server
        .call(
            "PUT",
            "/sign-in/rules",
            json!({"rules": [{"directory_group": "ops", "admin": true}]}),
        )
        .await;
    let grant = |grant| json!([{"directory_group": "a", "grants": [grant]}]);
    for (rules, field) in [
        (
            grant(json!({"group": "nowhere", "role": "viewer"})),
            "rules[0].grants[0].group",
        ),
        (
            grant(json!({"group": "billing", "role": "viewer", "scripts": true})),
            "rules[0].grants[0].scripts",
        ),
        (
            json!([{"directory_group": "cn=a,dc=b"}, {"directory_group": "CN=a, DC=b"}]),
            "rules[1].directory_group",
        ),
    ] {
        let (status, problem) = server
            .send("PUT", "/sign-in/rules", json!({"rules": rules}))
            .await;
        assert_eq!(
            (status, &problem["errors"][0]["field"]),
            (422, &json!(field))
        );
    }
    assert_eq!(server.send("PUT", "/sign-in/rules", json!({})).await.0, 422);
    assert_eq!(
        server
            .send(
                "PUT",
                "/sign-in/rules",
                json!({"rules": [], "if_revision": 0})
            )
            .await
            .0,
        409
    );
    assert_eq!(server.call("PUT", "/sign-in/rules", &saved).await, saved);
    assert_eq!(
        server.items("/audit?action=save_sign_in_rule").await.len(),
        1
    );
}

#[tokio::test]
async fn only_administrators_export_and_apply_rules() {
    let server = Server::for_scripts().await;
    let rules = json!({"sign_in_rules": [{"directory_group": "ops", "admin": true}]});
    let editor = json!({"grants": [{"group": "billing", "role": "editor"}]});
    let (_, token) = server
        .user_with_token("ann", editor, json!({"scope": "full"}))
        .await;
    assert_eq!(
        server.send_as(&token, "POST", "/apply", &rules).await.0,
        403
    );
    server.call("POST", "/apply?dry_run=true", &rules).await;
    assert_eq!(server.get("/sign-in/rules").await["rules"], json!([]));

    server.call("POST", "/apply", &rules).await;
    server.call("POST", "/apply", json!({})).await;
    assert_eq!(
        server.get("/export").await["sign_in_rules"][0]["directory_group"],
        "ops"
    );
    assert_eq!(
        server.send_as(&token, "GET", "/export", "").await.1["sign_in_rules"],
        Value::Null
    );
}

#[tokio::test]
async fn a_directory_that_is_down_fills_neither_the_audit_nor_the_throttle() {
    let url = format!("ldaps://127.0.0.1:{}", free_port());
    let settings = [
        ("ONBEAT_API_TOKEN", API_TOKEN),
        ("ONBEAT_LDAP_URL", &url),
        ("ONBEAT_LDAP_USER_BASE", "dc=example"),
    ];
    let server = Server::start_with(&settings).await;
    for _ in 0..20 {
        assert_eq!(sign_in(&server, PASSWORD, "").await, 424);
    }
    let audited = server.items("/audit?action=failed_sign_in").await.len();
    assert!((5..20).contains(&audited), "{audited}");
    let (status, problem) = server
        .send("POST", "/sign-in/preview", json!({"person": "ann"}))
        .await;
    assert!(
        status == 424 && problem["detail"].as_str().unwrap().contains(&url),
        "{problem}"
    );
}

#[tokio::test]
async fn settings_that_cannot_work_stop_the_start_with_their_name() {
    let ldap = [
        ("ONBEAT_LDAP_URL", "ldaps://127.0.0.1:1"),
        ("ONBEAT_LDAP_USER_BASE", "dc=example"),
    ];
    let oidc = [
        ("ONBEAT_OIDC_ISSUER", "https://127.0.0.1:1"),
        ("ONBEAT_OIDC_CLIENT_ID", "onbeat"),
    ];
    for (base, name, value) in [
        (ldap, "ONBEAT_LDAP_URL", "http://127.0.0.1:1"),
        (ldap, "ONBEAT_LDAP_USER_BASE", " "),
        (ldap, "ONBEAT_LDAP_USER_FILTER", "(uid=ann)"),
        (ldap, "ONBEAT_LDAP_BIND_DN", "cn=onbeat"),
        (ldap, "ONBEAT_DIRECTORY_GRACE", "10m"),
        (oidc, "ONBEAT_OIDC_ISSUER", "ftp://127.0.0.1:1"),
        (oidc, "ONBEAT_OIDC_PARAMETERS", "state=fixed"),
        (oidc, "ONBEAT_PASSWORDS", "none"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let message = refusal(
            serve(folder.path(), "127.0.0.1:0")
                .envs(base)
                .env(name, value),
        )
        .await;
        assert!(message.contains(name), "{message}");
    }
}

#[tokio::test]
async fn the_commands_of_the_sign_in_page_work() {
    let reader = Reader::start().await;
    reader.follow("sign-in.md").await;
    let rules = reader.server.get("/sign-in/rules").await;
    assert_eq!(rules["rules"].as_array().unwrap().len(), 2);
}
