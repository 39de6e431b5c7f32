//! Everything that a round takes place on: a database of its own, servers and executors.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::database::Disk;
use crate::{Crew, Data, DatabaseServer, Kind, Scratch, Site, open_folder};

#[derive(Clone)]
pub struct Programs {
    pub server: PathBuf,
    /// The folder with the Java host and XXL-JOB's executor library.
    pub java: Option<PathBuf>,
}

/// Its fields are dropped in their order.
pub struct Stage {
    pub crew: Crew,
    pub site: Site,
    _scratch: Option<Scratch>,
    pub database: Option<DatabaseServer>,
    pub(crate) disk: Option<Disk>,
    pub folder: TempDir,
}

impl Stage {
    /// Three servers, or on SQLite one. Without `fillable` the data is on the real disk.
    pub async fn set_up(kind: Kind, programs: &Programs, fillable: bool) -> anyhow::Result<Self> {
        let folder = open_folder()?;
        let (logs, data) = (folder.path(), folder.path().join("disk"));
        let disk = fillable.then(|| Disk::mount(&data)).transpose()?;
        let (mut database, mut scratch) = (None, None);
        let site = if kind == Kind::Sqlite {
            Site::prepare(&programs.server, Data::Folder(&data.join("data")), 1, logs).await?
        } else {
            let server = database.insert(DatabaseServer::start(kind, &data.join("data"), logs, &[]).await?);
            let url = scratch.insert(Scratch::on(&server.url).await?).url();
            Site::prepare(&programs.server, Data::Url(&url), 3, logs).await?
        };
        site.bring_up().await?;
        let crew = Crew::start(&site, programs.java.as_deref(), logs).await?;
        Ok(Self { crew, site, _scratch: scratch, database, disk, folder })
    }

    /// Whether this machine lets a round fill a disk.
    pub fn can_fill_a_disk() -> bool {
        tempfile::tempdir().is_ok_and(|folder| Disk::mount(folder.path()).is_ok())
    }
}
