//! Lines of JSON on a Unix socket, with descriptors beside them.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::Serialize;
use tokio::io::Interest;
use tokio::net::UnixStream;

use crate::base::terminal::Tty;

/// In bytes.
pub const LARGEST_CALL: usize = 1 << 20;

#[derive(Debug)]
pub struct Wire {
    stream: UnixStream,
    received: Vec<u8>,
    /// How much of `received` is known to have no line's end in it.
    searched: usize,
    descriptors: Vec<OwnedFd>,
}

impl Wire {
    pub fn new(stream: UnixStream) -> Self {
        Self { stream, received: Vec::new(), searched: 0, descriptors: Vec::new() }
    }

    pub fn from_std(stream: std::os::unix::net::UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        UnixStream::from_std(stream).map(Self::new)
    }

    /// The process at the other end, if this one can see it.
    pub fn peer(&self) -> Option<i32> {
        self.stream.peer_cred().ok()?.pid().filter(|pid| *pid > 0)
    }

    /// The terminal that came with the last line.
    pub fn take_tty(&mut self) -> Option<Tty> {
        Tty::of(std::mem::take(&mut self.descriptors))
    }

    /// The next line, or `None` at the end. One of over `limit` bytes is an error. It is safe to cancel.
    pub async fn line(&mut self, limit: usize) -> io::Result<Option<Vec<u8>>> {
        loop {
            let end = memchr::memchr(b'\n', &self.received[self.searched..]).map(|end| self.searched + end);
            if end.unwrap_or(self.received.len()) > limit {
                return Err(ErrorKind::FileTooLarge.into());
            }
            if let Some(end) = end {
                self.searched = 0;
                return Ok(Some(self.received.drain(..=end).collect()));
            }
            self.searched = self.received.len();
            let read = || receive(self.stream.as_fd(), &mut self.received, &mut self.descriptors);
            if self.stream.async_io(Interest::READABLE, read).await? == 0 {
                return Ok(None);
            }
        }
    }

    pub async fn send(&mut self, message: &impl Serialize, tty: Option<&Tty>) -> io::Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        let mut descriptors: Vec<BorrowedFd> =
            tty.iter().flat_map(|tty| [tty.input.as_fd(), tty.output.as_fd()]).collect();
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            let write = || transmit(self.stream.as_fd(), rest, &descriptors);
            rest = &rest[self.stream.async_io(Interest::WRITABLE, write).await?..];
            descriptors.clear();
        }
        Ok(())
    }
}

fn receive(socket: BorrowedFd, received: &mut Vec<u8>, descriptors: &mut Vec<OwnedFd>) -> io::Result<usize> {
    let (mut bytes, mut space) = ([0; 16 * 1024], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
    let mut beside = RecvAncillaryBuffer::new(&mut space);
    let length = recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut beside, RecvFlags::empty())?.bytes;
    received.extend(&bytes[..length]);
    for message in beside.drain() {
        if let RecvAncillaryMessage::ScmRights(passed) = message {
            *descriptors = passed.filter(|descriptor| fcntl_setfd(descriptor, FdFlags::CLOEXEC).is_ok()).collect();
        }
    }
    Ok(length)
}

fn transmit(socket: BorrowedFd, bytes: &[u8], descriptors: &[BorrowedFd]) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut beside = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        beside.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    Ok(sendmsg(socket, &[IoSlice::new(bytes)], &mut beside, SendFlags::empty())?)
}
