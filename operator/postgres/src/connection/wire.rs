//! The framing of PostgreSQL's messages over a socket.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::read_size::ReadSize;
use crate::{Error, Result, ServerError};

const HEADER_LEN: usize = 5;
/// Far above anything replication sends, and low enough that a wrong peer cannot exhaust memory.
const MAX_BODY_LEN: usize = 64 << 20;

/// The first bytes of the server's messages.
pub(crate) mod tag {
    pub const AUTHENTICATION: u8 = b'R';
    pub const BACKEND_KEY: u8 = b'K';
    pub const COMMAND_COMPLETE: u8 = b'C';
    pub const COPY_BOTH: u8 = b'W';
    pub const COPY_DATA: u8 = b'd';
    pub const COPY_DONE: u8 = b'c';
    pub const COPY_OUT: u8 = b'H';
    pub const DATA_ROW: u8 = b'D';
    pub const EMPTY_QUERY: u8 = b'I';
    pub const ERROR: u8 = b'E';
    pub const NOTICE: u8 = b'N';
    pub const NOTIFICATION: u8 = b'A';
    pub const PARAMETER_STATUS: u8 = b'S';
    pub const READY: u8 = b'Z';
    pub const ROW_DESCRIPTION: u8 = b'T';
}

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for T {}

pub(crate) struct Message {
    pub tag: u8,
    /// A slice of the read buffer, which is reused once all its slices are dropped.
    pub body: Bytes,
}

impl Message {
    pub fn unexpected(&self) -> Error {
        Error::Protocol(format!("an unexpected message {:?}", self.tag as char))
    }

    /// The fields of an error or a notice.
    pub fn report(&self) -> ServerError {
        let mut report = ServerError::default();
        let fields = self.body.split(|&byte| byte == 0);
        for (kind, text) in fields.filter_map(<[u8]>::split_first) {
            let text = String::from_utf8_lossy(text).into_owned();
            match kind {
                b'V' => report.severity = text,
                b'C' => report.code = text,
                b'M' => report.message = text,
                b'D' => report.detail = Some(text),
                b'H' => report.hint = Some(text),
                b'R' => report.routine = text,
                _ => {}
            }
        }
        report
    }
}

impl From<bytes::TryGetError> for Error {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Protocol("a message is cut short".into())
    }
}

pub(super) struct Wire {
    socket: Box<dyn Socket>,
    received: BytesMut,
    read_size: ReadSize,
}

impl Wire {
    pub fn new(socket: Box<dyn Socket>) -> Self {
        Self {
            socket,
            received: BytesMut::new(),
            read_size: ReadSize::new(),
        }
    }

    pub async fn send(
        &mut self,
        encode: impl FnOnce(&mut BytesMut) -> io::Result<()>,
    ) -> Result<()> {
        let mut message = BytesMut::new();
        encode(&mut message)
            .map_err(|cause| Error::invalid("message", cause, "text without NUL bytes"))?;
        let sent = self.socket.write_all(&message).await;
        sent.map_err(Error::ConnectionLost)?;
        self.socket.flush().await.map_err(Error::ConnectionLost)
    }

    /// The next message. Cancelling it loses nothing.
    pub async fn receive(&mut self) -> Result<Message> {
        self.fill(HEADER_LEN).await?;
        let mut header = &self.received[..HEADER_LEN];
        let tag = header.get_u8();
        // The length counts itself but not the tag.
        let body_len = (header.get_u32() as usize).wrapping_sub(4);
        // A postmaster that cannot fork says so in bare text.
        if body_len > MAX_BODY_LEN && tag == tag::ERROR {
            return Err(Error::ConnectionLost(no_session()));
        }
        if body_len > MAX_BODY_LEN {
            return Err(Error::Protocol("a message of an impossible length".into()));
        }
        self.fill(HEADER_LEN + body_len).await?;
        self.received.advance(HEADER_LEN);
        let body = self.received.split_to(body_len).freeze();
        Ok(Message { tag, body })
    }

    async fn fill(&mut self, wanted: usize) -> Result<()> {
        while self.received.len() < wanted {
            let missing = wanted - self.received.len();
            let read_size = self.read_size.bytes();
            // Making room moves the unread bytes, so use up the room there is first.
            if self.received.capacity() < wanted.max(self.received.len() + read_size / 4) {
                self.received.reserve(read_size.max(missing));
            }
            let mut room = (&mut self.received).limit(read_size);
            match self.socket.read_buf(&mut room).await {
                Ok(0) => return Err(closed()),
                Ok(count) => self.read_size.record(count),
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Err(closed()),
                Err(cause) => return Err(Error::ConnectionLost(cause)),
            }
        }
        Ok(())
    }
}

pub(super) fn no_session() -> io::Error {
    io::Error::other("it could not start a session")
}

fn closed() -> Error {
    let cause = io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed it");
    Error::ConnectionLost(cause)
}
