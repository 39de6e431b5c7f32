//! A service that embeds a published executor, in a process of its own.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;

use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::harness::{free_port, say_missing};
use crate::*;

/// The command that starts a service. It is given the server's URL, the token and a port as well.
pub struct Program {
    pub path: OsString,
    pub arguments: Vec<OsString>,
}

pub struct Host {
    pub port: u16,
    pub address: String,
    pub process: Child,
}

/// A server with the group `billing`, which may run scripts.
pub struct Site {
    pub server: Server,
    /// Java's executor cannot help listening on every interface, so its token must not be a known one.
    pub token: String,
}

/// The path that `scripts/test` has put in a variable.
pub fn installed(what: &str, variable: &str) -> Option<PathBuf> {
    let path = std::env::var_os(variable);
    if path.is_none() {
        say_missing(&format!("{what}, as {variable} is not set"));
    }
    path.map(PathBuf::from)
}

impl Site {
    pub async fn start() -> Self {
        let server = Server::start().await;
        let group = server
            .call(
                "POST",
                "/groups",
                json!({"name": "billing", "scripts": true}),
            )
            .await;
        Self {
            token: group["token"].as_str().unwrap().to_owned(),
            server,
        }
    }

    /// Starts a service, and waits until it has registered and listens. It may do the two in either order.
    pub async fn host(&self, program: &Program) -> Host {
        let port = free_port();
        let errors = self.server.folder.path().join(format!("host-{port}.log"));
        let mut process = Command::new(&program.path)
            .args(&program.arguments)
            .args([&self.server.url, &self.token, &port.to_string()])
            // Java encodes a script's arguments as the locale says.
            .env("LC_ALL", "C.UTF-8")
            .current_dir(&self.server.folder)
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(&errors).unwrap())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        eventually("a service to listen", async || {
            assert_eq!(
                process.try_wait().unwrap(),
                None,
                "{:?} ended: {:?}",
                program.path,
                std::fs::read_to_string(&errors)
            );
            TcpStream::connect(("127.0.0.1", port)).await.ok()
        })
        .await;
        let url = format!("http://127.0.0.1:{port}");
        let address = eventually("a service to register", async || {
            let executors = self.server.executors().await;
            let mut addresses = executors
                .iter()
                .filter_map(|executor| executor["address"].as_str());
            addresses
                .find(|address| address.trim_end_matches('/') == url)
                .map(str::to_owned)
        })
        .await;
        self.server.await_executor(&address, "live").await;
        Host {
            port,
            address,
            process,
        }
    }

    /// Creates a job as [`Server::job`] does, and triggers it.
    pub async fn run(&self, name: &str, settings: Value) -> Value {
        self.server
            .trigger(&self.server.job(name, settings).await)
            .await
    }
}
