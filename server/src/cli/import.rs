//! `onbeat import`: jobs from the schedulers that Onbeat replaces.

use super::crontab::Crontab;

#[derive(clap::Subcommand)]
pub enum Import {
    /// Turns the lines of crontabs into script jobs, all or nothing.
    Crontab(Crontab),
}

impl Import {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Crontab(crontab) => crontab.run().await,
        }
    }
}
