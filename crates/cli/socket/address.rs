//! Connecting and listening, for this user alone.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::net::{UnixListener, UnixStream};

/// The longest path that a socket address holds on every system.
const MAX_ADDRESS_BYTES: usize = 103;

/// A name for `path` that fits in a socket address, for as long as the folder stays open.
fn address(path: &Path) -> io::Result<(PathBuf, Option<File>)> {
    match path.parent().zip(path.file_name()) {
        Some((dir, name))
            if cfg!(target_os = "linux") && path.as_os_str().len() > MAX_ADDRESS_BYTES =>
        {
            let dir = File::open(dir)?;
            Ok((Path::new("/proc/self/fd").join(dir.as_raw_fd().to_string()).join(name), Some(dir)))
        }
        _ => Ok((path.to_owned(), None)),
    }
}

pub async fn connect(path: &Path) -> io::Result<UnixStream> {
    let (address, _dir) = address(path)?;
    UnixStream::connect(address).await
}

pub fn listen(path: &Path) -> io::Result<UnixListener> {
    let (address, _dir) = address(path)?;
    let listener = UnixListener::bind(address)?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// The next connection from this user. Another could have got in before the mode was set.
pub async fn accept(listener: &UnixListener) -> UnixStream {
    loop {
        match listener.accept().await {
            Ok((stream, _))
                if stream
                    .peer_cred()
                    .is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw()) =>
            {
                return stream;
            }
            Ok(_) => {}
            // Most likely out of files, until some client leaves.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}
