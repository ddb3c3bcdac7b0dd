//! Runs a command of the user's so that nothing of it outlives crew, even after `kill -9`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::log::OrLog;
use super::processes::exit_code;

/// The shell's input is the leash. If that closes with no line sent, the whole process group is killed.
const ON_A_LEASH: &str = r#"exec 3<&0 </dev/null; { read -r _ <&3 || kill -s KILL 0; } & "$@" 3<&-"#;
/// In bytes.
const OUTPUT_QUOTED: usize = 3_000;

#[derive(Debug, thiserror::Error)]
pub enum LeashError {
    #[error("exited with {code}")]
    Failed { code: i32, output: String },
    #[error("was ended after {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("was cancelled")]
    Cancelled,
    #[error("could not be run: {0}")]
    NotRun(#[from] io::Error),
}

/// Lets one thread call off what another waits for.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<Mutex<Listeners>>);

#[derive(Default)]
struct Listeners {
    is_cancelled: bool,
    wakers: Vec<Box<dyn FnOnce() + Send>>,
}

impl Cancellation {
    pub fn cancel(&self) {
        let mut listeners = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        listeners.is_cancelled = true;
        for wake in listeners.wakers.drain(..) {
            wake();
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_cancelled
    }

    /// Calls `wake` when this is cancelled, or at once if it has been.
    pub fn on_cancel(&self, wake: impl FnOnce() + Send + 'static) {
        let mut listeners = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if listeners.is_cancelled { wake() } else { listeners.wakers.push(Box::new(wake)) }
    }
}

/// A command for [`run`].
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", ON_A_LEASH, "sh"]).arg(program).process_group(0);
    shell
}

/// Runs a [`command`] to its end, with all that it prints in `log`.
pub fn run(mut command: Command, log: &Path, limit: Duration, cancellation: &Cancellation) -> Result<(), LeashError> {
    let output = File::create(log)?;
    let mut shell = command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output).spawn()?;
    let leash = shell.stdin.take();
    let (ended, ending) = mpsc::channel();
    let cancelled: Sender<_> = ended.clone();
    cancellation.on_cancel(move || drop(cancelled.send(Err(LeashError::Cancelled))));
    thread::spawn(move || ended.send(shell.wait().map_err(LeashError::from)));

    let status = ending.recv_timeout(limit).unwrap_or(Err(LeashError::TimedOut(limit)))?;
    if !status.success() {
        return Err(LeashError::Failed { code: exit_code(status), output: end_of(log) });
    }
    // What a command that succeeded has left running, such as a database or a signing agent, was meant to run.
    if let Some(mut leash) = leash {
        leash.write_all(b"\n").or_log("let go of a command");
    }
    Ok(())
}

fn end_of(log: &Path) -> String {
    let bytes = fs::read(log).or_log("read a command's output").unwrap_or_default();
    let end = &bytes[bytes.len().saturating_sub(OUTPUT_QUOTED)..];
    String::from_utf8_lossy(&anstream::adapter::strip_bytes(end).into_vec()).trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bash(script: &str, folder: &Path, cancellation: &Cancellation) -> Result<(), LeashError> {
        let mut bash = command("bash");
        bash.args(["-c", script]).current_dir(folder);
        run(bash, &folder.join("log"), Duration::from_secs(60), cancellation)
    }

    #[test]
    fn a_failure_has_its_code_and_its_last_words() {
        let folder = tempfile::tempdir().unwrap();
        let failure = bash("echo no >&2; exit 7", folder.path(), &Cancellation::default());
        assert!(matches!(failure, Err(LeashError::Failed { code: 7, output }) if output == "no"));
    }

    #[test]
    fn cancelling_ends_all_that_the_command_started() {
        let (folder, cancellation) = (tempfile::tempdir().unwrap(), Cancellation::default());
        let pipe = folder.path().join("pipe");
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        thread::scope(|scope| {
            let running = scope.spawn(|| bash("sleep 600 > pipe & wait", folder.path(), &cancellation));
            let pipe = File::open(&pipe).unwrap();
            cancellation.cancel();
            assert!(matches!(running.join().unwrap(), Err(LeashError::Cancelled)));
            // The pipe ends only once `sleep` has gone.
            assert_eq!(io::read_to_string(pipe).unwrap(), "");
        });
    }
}
