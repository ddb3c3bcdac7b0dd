//! Reads a terminal on the loop itself. A thread would add one more wake-up to every key's echo.

use std::io::{self, ErrorKind};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use tokio::net::unix::pipe::Receiver;

use crate::base::terminal::Tty;

pub(super) struct Keyboard {
    /// tokio watches it, only to know when it is ready.
    input: Receiver,
    buffer: Vec<u8>,
    has_closed: bool,
}

impl Keyboard {
    pub fn open(tty: &Tty) -> io::Result<Self> {
        let input = Receiver::from_owned_fd_unchecked(tty.open_input()?)?;
        Ok(Self { input, buffer: vec![0; 64 * 1024], has_closed: false })
    }

    /// The next bytes, or `None` once when the terminal closes. It is safe to cancel.
    pub async fn read(&mut self) -> Option<&[u8]> {
        if self.has_closed {
            return std::future::pending().await;
        }
        loop {
            let ready = self.input.readable().await;
            match ready.and_then(|()| self.input.try_io(|| read_what_is_there(&self.input, &mut self.buffer))) {
                Ok(length @ 1..) => return Some(&self.buffer[..length]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                _ => {
                    self.has_closed = true;
                    return None;
                }
            }
        }
    }
}

/// It asks first, because the descriptor may be one that blocks.
fn read_what_is_there(input: &Receiver, buffer: &mut [u8]) -> io::Result<usize> {
    if retry_on_intr(|| poll(&mut [PollFd::new(input, PollFlags::IN)], Some(&Timespec::default())))? == 0 {
        return Err(ErrorKind::WouldBlock.into());
    }
    Ok(retry_on_intr(|| rustix::io::read(input, &mut *buffer))?)
}
