//! Everything that a round takes place on: a database of its own, servers and executors.

use std::path::PathBuf;

use tempfile::TempDir;
use tokio::sync::RwLock;

use crate::clock::{FakedClock, PostgresClock, SteppedClock};
use crate::database::{Disk, open_folder};
use crate::executors::Executors;
use crate::kind::Kind;
use crate::site::Site;
use crate::storage::Storage;

#[derive(Clone)]
pub struct Programs {
    pub server: PathBuf,
    /// The folder with the Java host and XXL-JOB's executor library.
    pub java: Option<PathBuf>,
}

/// The fields are dropped in their order, so the processes end before their storage goes.
pub struct Testbed {
    pub executors: Executors,
    pub site: Site,
    pub(crate) storage: Storage,
    pub(crate) disk: Option<Disk>,
    /// MySQL's clock cannot be stepped, nor a server's without faketime.
    pub(crate) clock: Option<SteppedClock>,
    /// A server that starts on a wrong clock believes it, so a step of the clock takes this for writing, and a fault
    /// that restarts a server for reading.
    pub(crate) right_time: RwLock<()>,
    /// A fault of the database takes this for writing, so a reader keeps the next one waiting.
    pub(crate) working_database: RwLock<()>,
    pub folder: TempDir,
}

impl Testbed {
    /// Starts three servers, or on SQLite one. Without `fillable` the data is on the real disk.
    pub async fn set_up(kind: Kind, programs: &Programs, fillable: bool) -> anyhow::Result<Self> {
        let folder = open_folder()?;
        let logs = folder.path();
        let data = folder.path().join("disk");
        let disk = fillable.then(|| Disk::mount(&data)).transpose()?;
        let storage = Storage::set_up(kind, data.join("data"), logs).await?;
        let mut site = storage
            .site(
                &programs.server,
                if kind == Kind::Sqlite { 1 } else { 3 },
                logs,
            )
            .await?;
        let clock = match (kind, storage.url()) {
            (Kind::Sqlite, _) => FakedClock::in_folder(logs)
                .inspect(|clock| site.set(&clock.environment()))
                .map(SteppedClock::OfServer),
            (Kind::Postgres, Some(url)) => {
                Some(SteppedClock::OfDatabase(PostgresClock::install(url).await?))
            }
            _ => None,
        };
        site.bring_up().await?;
        let executors = Executors::start(&site, programs.java.as_deref(), logs).await?;
        Ok(Self {
            executors,
            site,
            storage,
            disk,
            clock,
            right_time: RwLock::default(),
            working_database: RwLock::default(),
            folder,
        })
    }

    /// Whether this machine lets a round fill a disk.
    pub fn can_fill_a_disk() -> bool {
        tempfile::tempdir().is_ok_and(|folder| Disk::mount(folder.path()).is_ok())
    }
}
