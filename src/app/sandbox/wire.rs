//! What crosses a sandbox's control socket. A message is a byte that may carry open files, a length, and JSON.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MOST_HANDLES: usize = 4;
/// What runs in a sandbox can take over its process 1.
const LONGEST_MESSAGE_BYTES: u32 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Starts a supervisor in this folder, on the streams that came with the connection.
    Run(PathBuf),
    RealPath(PathBuf),
    Facts(PathBuf),
    Open(PathBuf),
    /// So many bytes follow.
    Write(PathBuf, usize),
    /// The entries follow the answer, one a line.
    Walk {
        folder: PathBuf,
        depth: usize,
        project: PathBuf,
    },
    LeadsToSecret(PathBuf),
}

pub type Answer<T> = Result<T, Refusal>;

#[derive(Serialize, Deserialize)]
pub struct Refusal {
    code: Option<i32>,
    message: String,
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self { code: error.raw_os_error(), message: error.to_string() }
    }
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> Self {
        refusal.code.map_or_else(|| Self::other(refusal.message), Self::from_raw_os_error)
    }
}

pub fn send(mut connection: &UnixStream, message: &impl Serialize, handle: Option<BorrowedFd>) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    send_handles(connection, handle.as_slice())?;
    connection.write_all(&[&(json.len() as u32).to_le_bytes(), &json[..]].concat())
}

pub fn receive<T: DeserializeOwned>(connection: &mut UnixStream) -> io::Result<(T, Option<OwnedFd>)> {
    let handle = receive_handles(connection)?.pop();
    let mut length = [0; 4];
    connection.read_exact(&mut length)?;
    let mut json = vec![0; u32::from_le_bytes(length).min(LONGEST_MESSAGE_BYTES) as usize];
    connection.read_exact(&mut json)?;
    Ok((serde_json::from_slice(&json)?, handle))
}

pub fn send_handles(connection: &UnixStream, handles: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_HANDLES))];
    let mut carried = SendAncillaryBuffer::new(&mut space);
    if !handles.is_empty() {
        carried.push(SendAncillaryMessage::ScmRights(handles));
    }
    retry_on_intr(|| rustix::net::sendmsg(connection, &[IoSlice::new(&[0])], &mut carried, SendFlags::empty()))?;
    Ok(())
}

pub fn receive_handles(connection: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    #[cfg(target_os = "linux")]
    const FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    const FLAGS: RecvFlags = RecvFlags::empty();

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_HANDLES))];
    let mut carried = RecvAncillaryBuffer::new(&mut space);
    if retry_on_intr(|| rustix::net::recvmsg(connection, &mut [IoSliceMut::new(&mut [0])], &mut carried, FLAGS))?.bytes
        == 0
    {
        return Err(io::Error::new(ErrorKind::UnexpectedEof, "the sandbox has ended"));
    }
    let rights = |message| if let RecvAncillaryMessage::ScmRights(handles) = message { Some(handles) } else { None };
    Ok(carried.drain().filter_map(rights).flatten().collect())
}
