//! `onbeat export`: prints definitions in the form that `onbeat apply` reads.

use onbeat_model::{Definitions, ExportQuery};

use super::client::Connection;
use super::output::{self, Stream};
use super::{defaults, yaml};
use crate::rest::definitions::SCHEMA_PATH;

#[derive(clap::Args)]
pub struct Export {
    /// Only this group, with the calendars that its jobs name, and without channels and sign-in rules
    #[arg(long)]
    group: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let definitions: Definitions = client
            .get("/export", &ExportQuery { group: self.group })
            .await?;
        let stripped = defaults::strip_all(&definitions);
        if self.connection.json {
            return output::json(&stripped);
        }
        let schema = client.url(SCHEMA_PATH);
        Stream::Out.write(&format!(
            "# yaml-language-server: $schema={schema}\n{}",
            yaml::write(&stripped)?
        ))
    }
}
