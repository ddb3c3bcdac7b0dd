//! Reads a growing file line by line, from where it was left.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

pub const LONGEST_LINE: u64 = 64 * 1024 * 1024;
const CHUNK: u64 = 256 * 1024;
const ENDING: usize = 32;

#[derive(Debug, PartialEq)]
pub enum TailedLine<'a> {
    Whole(&'a [u8]),
    /// Longer than [`LONGEST_LINE`]. It was passed over without being held in memory.
    TooLong,
}

#[derive(Debug, Default)]
pub struct Tail {
    inode: u64,
    /// Where the first line that has not been handed out begins.
    line_start: u64,
    /// How far the search for its end has come.
    searched: u64,
    /// The bytes just before `searched`. If they change, the file was rewritten in place.
    ending: Vec<u8>,
}

impl Tail {
    /// Hands out the finished lines in about the next `budget` bytes, and says whether there is more.
    ///
    /// A file that was replaced or cut short is read again from its start.
    pub fn read(&mut self, path: &Path, budget: u64, mut each: impl FnMut(TailedLine)) -> io::Result<bool> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut chunk = vec![0; self.ending.len()];
        let intact =
            file.read_exact_at(&mut chunk, self.searched - self.ending.len() as u64).is_ok() && chunk == self.ending;
        if metadata.ino() != self.inode || !intact {
            *self = Self { inode: metadata.ino(), ..Self::default() };
        }
        let end = metadata.len().min(self.searched.saturating_add(budget));
        while self.searched < end {
            let offset = self.searched;
            chunk.resize(CHUNK.min(end - offset) as usize, 0);
            file.read_exact_at(&mut chunk, offset)?;
            for newline in memchr::memchr_iter(b'\n', &chunk) {
                let line_end = offset + newline as u64;
                match self.line_start.checked_sub(offset) {
                    Some(start) => each(TailedLine::Whole(&chunk[start as usize..newline])),
                    None => self.fetch(&file, line_end, &mut each)?,
                }
                self.line_start = line_end + 1;
            }
            self.searched += chunk.len() as u64;
            self.ending = chunk[chunk.len().saturating_sub(ENDING)..].to_vec();
        }
        Ok(self.searched < metadata.len())
    }

    /// Hands out every line of a file that is complete, the last even if nothing ends it.
    pub fn read_whole(path: &Path, mut each: impl FnMut(TailedLine)) -> io::Result<()> {
        let mut tail = Self::default();
        tail.read(path, u64::MAX, &mut each)?;
        if tail.line_start < tail.searched {
            tail.fetch(&File::open(path)?, tail.searched, &mut each)?;
        }
        Ok(())
    }

    fn fetch(&self, file: &File, line_end: u64, each: &mut impl FnMut(TailedLine)) -> io::Result<()> {
        if line_end - self.line_start > LONGEST_LINE {
            each(TailedLine::TooLong);
            return Ok(());
        }
        let mut line = vec![0; (line_end - self.line_start) as usize];
        file.read_exact_at(&mut line, self.line_start)?;
        each(TailedLine::Whole(&line));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    fn lines(tail: &mut Tail, path: &Path) -> Vec<String> {
        let mut lines = Vec::new();
        let mut keep = |line: TailedLine| match line {
            TailedLine::Whole(bytes) => lines.push(String::from_utf8_lossy(bytes).into_owned()),
            TailedLine::TooLong => lines.push("too long".into()),
        };
        tail.read(path, u64::MAX, &mut keep).unwrap();
        lines
    }

    #[test]
    fn a_half_written_line_waits_and_nothing_is_read_twice() {
        let (mut file, mut tail) = (tempfile::NamedTempFile::new().unwrap(), Tail::default());
        file.write_all(b"one\ntw").unwrap();
        assert_eq!(lines(&mut tail, file.path()), ["one"]);
        file.write_all(b"o\nthree\n").unwrap();
        assert_eq!(lines(&mut tail, file.path()), ["two", "three"]);
        assert!(lines(&mut tail, file.path()).is_empty());
    }

    #[test]
    fn a_truncated_or_rewritten_file_is_read_afresh() {
        let (file, mut tail) = (tempfile::NamedTempFile::new().unwrap(), Tail::default());
        for text in ["first line\n", "short\n", "rewritten, and longer\n"] {
            fs::write(file.path(), text).unwrap();
            assert_eq!(lines(&mut tail, file.path()), [text.trim()]);
        }
    }

    #[test]
    fn an_overlong_line_is_passed_over() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().write_all_at(b"\nafter\n", LONGEST_LINE + 1).unwrap();
        assert_eq!(lines(&mut Tail::default(), file.path()), ["too long", "after"]);
    }
}
