//! The `read` tool.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read as _};

use serde::Deserialize;
use subagents::Touch;

use super::confine::Confined;
use super::output::MAX_BYTES;
use super::{Done, Outcome};

const MAX_LINES: usize = 2000;

#[derive(Deserialize)]
pub(super) struct Read {
    #[serde(alias = "file_path")]
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

pub(super) fn read(workspace: &Confined, read: &Read) -> Outcome {
    let path = workspace.visible(Some(&read.path))?;
    if !path.full.is_file() {
        return Err(format!("{} is not a file.", read.path));
    }
    let first = read.offset.unwrap_or(1).max(1);
    let limit = read.limit.filter(|&limit| limit > 0).unwrap_or(MAX_LINES).min(MAX_LINES);
    let text = File::open(&path.full).and_then(|file| page(BufReader::new(file), first, limit));
    let text = text.map_err(|error| format!("{}: {error}", read.path))?;
    Ok(Done(text, Some(Touch::Read(path.shown))))
}

fn page(mut file: impl BufRead, first: usize, limit: usize) -> io::Result<String> {
    for _ in 1..first {
        if file.skip_until(b'\n')? == 0 {
            break;
        }
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(io::Error::other("it is not UTF-8 text"));
    }
    let (mut end, mut lines) = (0, 0);
    for line in bytes.split_inclusive(|&byte| byte == b'\n').take(limit) {
        if end + line.len() > MAX_BYTES {
            break;
        }
        (end, lines) = (end + line.len(), lines + 1);
    }
    let text = |end| String::from_utf8_lossy(&bytes[..end]);
    Ok(match lines {
        _ if bytes.is_empty() => format!("[nothing from line {first} on]"),
        _ if end == bytes.len() => text(end).into_owned(),
        0 => format!(
            "{}\n[cut: line {first} is longer; go on with offset {}]",
            text(MAX_BYTES),
            first + 1
        ),
        _ => format!("{}[cut: go on with offset {}]", text(end), first + lines),
    })
}
