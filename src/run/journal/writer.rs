//! Appends to a journal on a thread of its own, so that a slow or full disk holds up no agent.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use crate::base::log::OrLog;
use crate::model::{Event, Fact};

/// What is kept in memory while the disk refuses it, in the hope that room is made.
const LARGEST_BACKLOG: usize = 32 << 20;

#[derive(Debug)]
pub struct JournalWriter {
    events: Option<Sender<Batch>>,
    thread: Option<JoinHandle<bool>>,
}

#[derive(Debug)]
pub enum Health {
    /// All that the disk refused has been written after all.
    Whole,
    /// Events wait in memory.
    Behind(io::Error),
    /// Writing works again, but some events had to be dropped.
    Gapped,
}

#[derive(Debug, Default)]
struct Batch {
    events: Vec<Event>,
    /// Told when these events, and all before them, have been offered to the disk.
    written: Option<Sender<()>>,
}

impl JournalWriter {
    /// `report` hears when writing starts to fail, and when it works again.
    pub fn start(file: impl Write + Send + 'static, report: impl Fn(Health) + Send + 'static) -> Self {
        let (events, queue) = mpsc::channel();
        Self { events: Some(events), thread: Some(thread::spawn(move || append(file, &queue, report))) }
    }

    pub fn write(&self, events: Vec<Event>) {
        if let Some(queue) = self.events.as_ref().filter(|_| !events.is_empty()) {
            queue.send(Batch { events, written: None }).or_log("hand events to the journal");
        }
    }

    /// Gets a message once all that was written so far can be read back.
    pub fn caught_up(&self) -> Receiver<()> {
        let (written, told) = mpsc::channel();
        if let Some(queue) = &self.events {
            let _ = queue.send(Batch { events: Vec::new(), written: Some(written) });
        }
        told
    }

    /// Waits until all that can be is written, and says whether that was everything.
    pub fn close(&mut self) -> bool {
        self.events = None;
        self.thread.take().is_none_or(|thread| thread.join().unwrap_or(false))
    }
}

impl Drop for JournalWriter {
    fn drop(&mut self) {
        self.close();
    }
}

fn append(mut file: impl Write, queue: &Receiver<Batch>, report: impl Fn(Health)) -> bool {
    let (mut backlog, mut failing, mut has_dropped) = (Vec::new(), false, false);
    while let Ok(first) = queue.recv() {
        let (events, waiting): (Vec<_>, Vec<_>) =
            [first].into_iter().chain(queue.try_iter().take(16)).map(|batch| (batch.events, batch.written)).unzip();
        for mut event in events.into_iter().flatten() {
            if let Fact::Asked { ask, .. } = &mut event.fact {
                *ask = ask.abridged();
            }
            if failing && backlog.len() >= LARGEST_BACKLOG {
                has_dropped = true;
            } else if let Ok(line) = serde_json::to_vec(&event) {
                backlog.extend(line);
                backlog.push(b'\n');
            }
        }
        let error = drain(&mut file, &mut backlog).err();
        for written in waiting.into_iter().flatten() {
            let _ = written.send(());
        }
        if std::mem::replace(&mut failing, error.is_some()) != failing {
            report(error.map_or(if has_dropped { Health::Gapped } else { Health::Whole }, Health::Behind));
        }
    }
    !failing && !has_dropped
}

/// Unlike `write_all`, this remembers how far it came, so a line is never torn by a retry.
fn drain(file: &mut impl Write, backlog: &mut Vec<u8>) -> io::Result<()> {
    while !backlog.is_empty() {
        match file.write(backlog)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => {
                backlog.drain(..written);
            }
        }
    }
    backlog.shrink_to(64 * 1024);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::model::Time;

    /// Takes as many bytes as there is room for.
    struct Disk(Arc<Mutex<(Vec<u8>, usize)>>);

    impl Write for Disk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let (stored, size) = &mut *self.0.lock().unwrap();
            match bytes.len().min(*size - stored.len()) {
                0 => Err(io::ErrorKind::StorageFull.into()),
                room => stored.write(&bytes[..room]),
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_full_disk_is_reported_and_loses_nothing_once_there_is_room() {
        let (disk, (reports, reported)) = (Arc::new(Mutex::new((Vec::new(), 10))), mpsc::channel());
        let writer = JournalWriter::start(Disk(disk.clone()), move |health| reports.send(health).unwrap());
        writer.write(vec![Fact::Ended.at(Time::default())]);
        assert!(matches!(reported.recv().unwrap(), Health::Behind(_)));
        disk.lock().unwrap().1 = 1_000;
        writer.write(vec![Fact::Ended.at(Time::default())]);
        assert!(matches!(reported.recv().unwrap(), Health::Whole));
        assert_eq!(
            disk.lock().unwrap().0,
            "{\"at\":\"1970-01-01T00:00:00Z\",\"fact\":\"ended\"}\n".repeat(2).into_bytes()
        );
    }
}
