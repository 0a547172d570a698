//! A connection as a pair of channels.

use async_channel::{Receiver, Sender};
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::protocol::{self, MAX_FRAME_BYTES};

/// The other end. The connection closes when every clone is dropped and all has been written.
#[derive(Debug)]
pub struct Peer<In, Out> {
    inbox: Receiver<Result<In, String>>,
    outbox: Sender<Out>,
}

/// The socket's side of a [`Peer`].
#[derive(Debug)]
pub struct Pump<In, Out> {
    inbox: Sender<Result<In, String>>,
    outbox: Receiver<Out>,
}

impl<In, Out> Clone for Peer<In, Out> {
    fn clone(&self) -> Self {
        Self { inbox: self.inbox.clone(), outbox: self.outbox.clone() }
    }
}

impl<In, Out> Peer<In, Out> {
    pub fn new() -> (Self, Pump<In, Out>) {
        let (received, inbox) = async_channel::bounded(16);
        let (outbox, to_send) = async_channel::unbounded();
        (Self { inbox, outbox }, Pump { inbox: received, outbox: to_send })
    }

    /// If the other end has gone, [`next`](Self::next) says so.
    pub fn send(&self, message: Out) {
        let _ = self.outbox.try_send(message);
    }

    /// The next message, what was wrong with it, or `None` once the other end has closed.
    pub async fn next(&self) -> Option<Result<In, String>> {
        self.inbox.recv().await.ok()
    }

    /// Closes the connection for all clones, once what was sent has been written.
    pub fn close(&self) {
        self.outbox.close();
    }

    pub fn is_closed(&self) -> bool {
        self.outbox.is_closed() || self.inbox.is_closed()
    }
}

impl<In: DeserializeOwned, Out: Serialize> Pump<In, Out> {
    pub async fn run(self, stream: UnixStream) {
        let (reader, mut writer) = stream.into_split();
        let read = async {
            let mut lines =
                FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_FRAME_BYTES));
            while let Some(line) = lines.next().await {
                let message = match line {
                    Ok(line) if line.trim().is_empty() => continue,
                    Ok(line) => protocol::decode(&line),
                    Err(LinesCodecError::MaxLineLengthExceeded) => Err(format!(
                        "a message is larger than the limit of {} MiB",
                        MAX_FRAME_BYTES >> 20
                    )),
                    Err(LinesCodecError::Io(error))
                        if error.kind() == std::io::ErrorKind::InvalidData =>
                    {
                        Err("a message is not UTF-8".to_owned())
                    }
                    Err(LinesCodecError::Io(_)) => break,
                };
                let is_last = message.is_err();
                if self.inbox.send(message).await.is_err() || is_last {
                    break;
                }
            }
            self.inbox.close();
            std::future::pending::<()>().await;
        };
        let write = async {
            while let Ok(message) = self.outbox.recv().await {
                // After a failed write there may still be a last message to read.
                let _ = writer.write_all(&protocol::encode(&message).unwrap_or_default()).await;
            }
        };
        tokio::select! {
            () = read => {}
            () = write => {}
        }
    }
}

impl<In: DeserializeOwned + Send + 'static, Out: Serialize + Send + Sync + 'static> Peer<In, Out> {
    pub fn on(stream: UnixStream) -> Self {
        let (peer, pump) = Self::new();
        tokio::spawn(pump.run(stream));
        peer
    }
}
