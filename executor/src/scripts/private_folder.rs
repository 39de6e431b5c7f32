//! The temporary folder of one script or command.

use std::io;

use tempfile::TempDir;

/// Creates a folder that only this user can enter.
pub(super) fn create() -> io::Result<TempDir> {
    let mut folder = tempfile::Builder::new();
    #[cfg(unix)]
    folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    folder.prefix("onbeat-script-").tempdir()
}
