//! `onbeat secrets`: lists, sets and deletes a group's secrets.
//!
//! A value is never an argument, which other users of the machine and the shell's history would see.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use onbeat_model::{Group, GroupSecret, Page, SecretDraft, Zone};
use reqwest::Method;
use terminal::Term;

use super::client::Connection;
use super::{input, lookup, output, wording};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists a group's secrets, and the jobs that name them. No command shows a value.
    List(List),
    /// Creates or replaces a secret. The value comes from standard input, a hidden prompt or --file.
    Set(Set),
    /// Deletes a secret that no job names.
    Delete(Target),
}

#[derive(clap::Args)]
pub struct List {
    /// The group's name
    group: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Target {
    /// The group's name
    group: String,
    /// The secret's name, which is also that of a script's variable
    name: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Set {
    /// The file that holds the value
    #[arg(long)]
    file: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::List(list) => list.run().await,
            Self::Set(set) => set.run().await,
            Self::Delete(target) => target.delete().await,
        }
    }
}

impl List {
    async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let group = lookup::find_group(&client, &self.group).await?;
        let path = format!("/groups/{}/secrets", group.id);
        let secrets: Page<GroupSecret> = client.get(&path, &()).await?;
        if self.connection.json {
            return output::json(&secrets.items);
        }
        if secrets.items.is_empty() {
            output::notice(format_args!(
                "The group {} has no secrets. `onbeat secrets set` makes one.",
                group.name
            ));
            return Ok(());
        }
        let row = |secret: GroupSecret| {
            [
                secret.name,
                wording::time(Some(secret.updated_at), Zone::UTC),
                secret.updated_by,
                secret.jobs.join(", "),
            ]
        };
        output::table(
            ["SECRET", "UPDATED", "BY", "JOBS"],
            secrets.items.into_iter().map(row),
        )
    }
}

impl Set {
    async fn run(self) -> anyhow::Result<()> {
        let Self { file, target } = self;
        let name = target.valid_name()?;
        let client = target.connection.open()?;
        let group = lookup::find_group(&client, &target.group).await?;
        let value = match file {
            Some(path) => as_value(&input::read(&path)?),
            None if io::stdin().is_terminal() => prompt(&name)?,
            None => as_value(&input::read(Path::new("-"))?),
        };
        let secret: GroupSecret = client
            .send(
                Method::PUT,
                &secret_path(&group, &name),
                &SecretDraft { value },
            )
            .await?;
        if target.connection.json {
            return output::json(&secret);
        }
        output::print(format_args!(
            "Saved the secret {} of {}.",
            secret.name, group.name
        ))
    }
}

impl Target {
    async fn delete(self) -> anyhow::Result<()> {
        let name = self.valid_name()?;
        let client = self.connection.open()?;
        let group = lookup::find_group(&client, &self.group).await?;
        let () = client.delete(&secret_path(&group, &name)).await?;
        if self.connection.json {
            return output::json(&serde_json::json!({"deleted": name}));
        }
        output::print(format_args!("Deleted the secret {name} of {}.", group.name))
    }

    /// A valid name needs no escaping in a URL. An invalid one is not sent, since it may be `NAME=VALUE`.
    fn valid_name(&self) -> anyhow::Result<String> {
        ensure!(
            !self.name.contains('='),
            "Give the secret's name alone. Its value comes from standard input, a prompt or --file."
        );
        GroupSecret::validate_name(&self.name).map_err(|error| anyhow!("name: {error}"))
    }
}

fn secret_path(group: &Group, name: &str) -> String {
    format!("/groups/{}/secrets/{name}", group.id)
}

fn prompt(name: &str) -> anyhow::Result<String> {
    let terminal = Term::stderr();
    ensure!(
        terminal.is_term(),
        "There is no terminal to ask on. Give the value on standard input, or with --file."
    );
    terminal
        .write_str(&format!("Value of {name} (one line, not shown): "))
        .and_then(|()| terminal.read_secure_line())
        .context("The value cannot be read")
}

/// `echo` and editors end a password with a line end that is no part of it. A key of several lines needs its last one.
fn as_value(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    match text.trim_end_matches('\n') {
        line if !line.contains('\n') => line.to_owned(),
        _ => text,
    }
}
