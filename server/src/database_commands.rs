//! The commands that open an installation's database themselves, and do not go through a server.

use std::path::PathBuf;

use anyhow::{Context, bail};
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use onbeat_store::Database;

use crate::settings::{DataFolder, DatabaseSettings, parse_database_url};

const AFTER_RESTORE: &str = "Servers will start under a hold, and run nothing. `onbeat holds` gives its id, \
    `onbeat release ID --dry-run` shows the work that may have run since the backup, and `onbeat release ID` ends it.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Gives a local user a new password, prints it, and removes their second factor. It needs the server's data; the server may be running.
    ResetPassword {
        #[arg(default_value = "admin")]
        user: String,
        /// Also revokes all of the user's API tokens
        #[arg(long)]
        revoke_tokens: bool,
        #[command(flatten)]
        settings: DatabaseSettings,
    },
    /// Writes the SQLite database, as it is at one moment, to a new file. The server may be running.
    Backup {
        file: PathBuf,
        #[command(flatten)]
        settings: DatabaseSettings,
    },
    /// Puts a backup into the data folder. Stop the server first. It will start under a hold.
    Restore {
        #[arg(required_unless_present = "mark")]
        file: Option<PathBuf>,
        /// Takes no file, and puts a database that was restored by other means, or copied away, under that hold
        #[arg(long, conflicts_with_all = ["file", "replace"])]
        mark: bool,
        /// Do so even if the folder has a database, which is then kept under another name
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        settings: DatabaseSettings,
    },
    /// Copies the SQLite database, with its ids and history, to an empty PostgreSQL or MySQL one. Stop the server first.
    Copy {
        /// The postgres:// or mysql:// URL to copy to
        #[arg(
            long,
            env = "ONBEAT_DATABASE_URL",
            value_name = "URL",
            hide_env_values = true
        )]
        to: Option<String>,
        #[command(flatten)]
        folder: DataFolder,
    },
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::ResetPassword {
                user,
                revoke_tokens,
                settings,
            } => {
                let password = onbeat_operations::setup::reset_password(
                    &settings.database()?,
                    &user,
                    revoke_tokens,
                )
                .await?;
                let password =
                    password.with_context(|| format!("There is no user named {user:?}."))?;
                println!("Sign in as {user} with the password {password}");
            }
            Self::Backup { file, settings } => {
                onbeat_store::backup::back_up(&sqlite_folder(&settings)?, &file).await?;
                let size = HumanBytes(file.metadata()?.len());
                println!(
                    "Wrote {} ({size}). It holds tokens and other secrets.",
                    file.display()
                );
            }
            Self::Restore {
                file: None,
                settings,
                ..
            } => {
                onbeat_store::backup::mark_restored(&settings.database()?).await?;
                println!("Marked the database as restored.");
                println!("{AFTER_RESTORE}");
            }
            Self::Restore {
                file: Some(file),
                replace,
                settings,
                ..
            } => {
                let folder = sqlite_folder(&settings)?;
                let kept = onbeat_store::backup::restore(&file, &folder, replace).await?;
                println!("Restored {} into {}.", file.display(), folder.display());
                println!("{AFTER_RESTORE}");
                if let Some(kept) = kept {
                    println!("The database that was there is now {}.", kept.display());
                }
            }
            Self::Copy { to, folder } => {
                let to =
                    to.context("Name the database to copy to, with --to or ONBEAT_DATABASE_URL.")?;
                let to = parse_database_url(&to, "--to")?;
                let style =
                    ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} rows")?;
                let bar = ProgressBar::no_length().with_style(style);
                let show_progress = |done, total| {
                    bar.set_length(total);
                    bar.set_position(done);
                };
                let copied = onbeat_store::copy::copy(&folder.path()?, &to, &show_progress).await;
                bar.finish_and_clear();
                println!("Copied {} rows to {to}.", HumanCount(copied?));
                println!(
                    "Start the server with that ONBEAT_DATABASE_URL. The old folder now refuses to start, since every job would fire twice."
                );
            }
        }
        Ok(())
    }
}

fn sqlite_folder(settings: &DatabaseSettings) -> anyhow::Result<PathBuf> {
    match settings.database()? {
        Database::Folder(folder) => Ok(folder),
        Database::Url(_) => bail!(
            "This is for SQLite, and ONBEAT_DATABASE_URL is set. Use that database's own tools, such as pg_dump or mysqldump."
        ),
    }
}
