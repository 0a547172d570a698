//! Reading what people write, within a size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The UTF-8 text of the file at `path`, without a byte-order mark.
pub fn read(path: &Path, max_bytes: usize) -> io::Result<String> {
    read_from(File::open(path)?, max_bytes)
}

/// The UTF-8 text of `source`, without a byte-order mark.
pub fn read_from(source: impl Read, max_bytes: usize) -> io::Result<String> {
    let mut text = String::from_utf8(read_bytes(source, max_bytes)?).map_err(|_| {
        io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; save it as UTF-8")
    })?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// The bytes of `source`. It is read no further than it takes to find that it is too large.
pub fn read_bytes(source: impl Read, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        let message = format!("it is larger than the limit of {} MiB", max_bytes >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}
