//! A process and its descendants: a job object.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::windows::io::OwnedHandle;
use std::path::Path;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::process::Command;

/// This flag keeps a Ctrl-C that is meant to drain the executor from reaching the script.
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

/// The system kills all of the tree's processes when the job's handle closes, which the executor's death also does.
pub(super) struct ProcessTree(Box<dyn ChildWrapper>);

pub(super) fn async_reader(output: PipeReader) -> io::Result<tokio::fs::File> {
    Ok(File::from(OwnedHandle::from(output)).into())
}

impl ProcessTree {
    pub fn spawn(command: Command, _temp_dir: Option<&Path>) -> io::Result<Self> {
        let flags = CreationFlags(CREATE_NEW_PROCESS_GROUP);
        CommandWrap::from(command)
            .wrap(flags)
            .wrap(KillOnDrop)
            .wrap(JobObject)
            .spawn()
            .map(Self)
    }

    pub async fn wait_for_root(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    /// If the job cannot be asked, [`release`](Self::release) still ends it.
    pub async fn wait_for_leftovers(&mut self) {
        let _ = self.0.wait().await;
    }

    pub async fn stop_leftovers(&mut self) {
        self.stop_all().await;
    }

    /// Windows has no request to stop that every process understands, so this kills at once.
    pub async fn stop_all(&mut self) {
        if self.0.start_kill().is_ok() {
            self.wait_for_leftovers().await;
        }
    }

    pub fn release(self) {}
}
