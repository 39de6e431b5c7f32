//! Runs XXL-JOB's admin on MariaDB. It sends its runs to the listening executor.

use std::path::Path;

use anyhow::Context;
use onbeat_rig::{Kind, Process, Storage, connect, eventually, execute, free_port, open_folder};
use sea_orm::ConnectionTrait;
use tokio::net::TcpStream;

use super::{GROUP, Jobs, Running, jdbc_url};
use crate::executors::{Endpoint, HANDLER};

const GROUP_ID: u32 = 1000;

pub async fn start(jar: &Path, schema: &Path, jobs: &Jobs<'_>) -> anyhow::Result<Running> {
    let folder = open_folder()?;
    let storage = Storage::set_up(Kind::Mariadb, folder.path().join("data"), folder.path()).await?;
    let mut url = storage.url().context("the database has no URL")?;
    execute(&url, &std::fs::read_to_string(schema)?).await?;
    // The schema makes a database of its own.
    url.set_path("xxl_job");

    let port = free_port();
    let endpoint = Endpoint::on_loopback(port);
    let mut scheduler = Process::new(
        ["java".as_ref(), "-jar".as_ref(), jar],
        folder.path().join("peer.log"),
    );
    // By default the admin listens on every interface, names a public mail host and logs under /data.
    let settings = [
        ("server.address", "127.0.0.1".to_owned()),
        ("server.port", port.to_string()),
        ("server.servlet.context-path", "/xxl-job-admin".to_owned()),
        ("spring.mail.host", "127.0.0.1".to_owned()),
        ("spring.datasource.url", jdbc_url(&url)),
        ("spring.datasource.username", url.username().to_owned()),
        (
            "spring.datasource.password",
            url.password().unwrap_or_default().to_owned(),
        ),
        ("xxl.job.accessToken", endpoint.token.clone()),
    ];
    scheduler
        .command
        .extend(settings.map(|(name, value)| format!("--{name}={value}").into()));
    scheduler
        .environment
        .push(("LOG_HOME".to_owned(), folder.path().display().to_string()));
    scheduler
        .bring_up(async || TcpStream::connect(("127.0.0.1", port)).await.is_ok())
        .await?;
    let executor = endpoint.listen(GROUP, Some(jobs.arrivals)).await?;

    // The admin would take up to 30 s to copy the executor's address into its group.
    let group = format!(
        "INSERT INTO xxl_job_group (id, app_name, title, address_type, address_list) \
         SELECT {GROUP_ID}, registry_key, registry_key, 0, registry_value FROM xxl_job_registry"
    );
    let db = connect(&url).await?;
    let has_group =
        async || (db.execute_unprepared(&group).await.ok()?.rows_affected() > 0).then_some(());
    eventually("the executor to be registered", has_group).await?;

    // Rows are the same in every version of the admin, while its calls are not. It takes the next time of 0 for a
    // misfire, and goes on from the present.
    let Jobs { count, cron, .. } = jobs;
    let rows = format!(
        "INSERT INTO xxl_job_info (job_group, job_desc, schedule_type, schedule_conf, misfire_strategy, \
             executor_route_strategy, executor_handler, executor_block_strategy, glue_type, glue_updatetime, trigger_status) \
         SELECT {GROUP_ID}, concat('job-', seq), 'CRON', '{cron}', 'DO_NOTHING', 'FIRST', '{HANDLER}', \
             'SERIAL_EXECUTION', 'BEAN', now(), 1 FROM seq_1_to_{count}"
    );
    db.execute_unprepared(&rows).await?;
    db.close().await?;
    Ok(Running {
        scheduler,
        _executor: executor,
        _zookeeper: None,
        _database: Some(storage),
        _folder: folder,
    })
}
