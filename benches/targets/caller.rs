//! A process that crew takes for a part of the run, and that times hooks' answers with nothing in between.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::thread;

use serde_json::Value;

use crate::figures::milliseconds;
use crate::stage::stand_in::StandIn;

/// Makes the benchmark's own program the caller. It names the socket.
pub const VARIABLE: &str = "CREW_BENCH_CALLER";
const ANSWER: &str = "done \n";

/// It ends when its input closes.
pub struct Caller {
    process: Child,
    times: BufReader<ChildStdout>,
}

impl Caller {
    pub fn of_crew(claude: &StandIn) -> Self {
        Self::start(claude, &claude.socket)
    }

    /// One whose hooks go to a thread that only answers, which shows what the machine takes to wake two threads.
    pub fn of_nobody(claude: &StandIn) -> Self {
        let socket = claude.socket.with_file_name("nobody");
        let listener = UnixListener::bind(&socket).unwrap();
        thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                assert!(stream.read(&mut [0; 4_096]).unwrap() > 0);
                stream.write_all(ANSWER.as_bytes()).unwrap();
            }
        });
        Self::start(claude, &socket)
    }

    fn start(claude: &StandIn, socket: &Path) -> Self {
        let mut shell = claude.shell_in_run(r#""$PROGRAM"; exit"#);
        shell.env("PROGRAM", std::env::current_exe().unwrap()).env(VARIABLE, socket);
        let mut process = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { times: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// From connecting to the answer, in milliseconds.
    pub fn time(&mut self, payload: &Value) -> f64 {
        self.process.stdin.as_ref().unwrap().write_all(format!("{payload}\n").as_bytes()).unwrap();
        let mut time = String::new();
        self.times.read_line(&mut time).unwrap();
        time.trim().parse().unwrap_or_else(|_| panic!("the answer to {payload} was {time:?}"))
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

pub fn run(socket: &Path) {
    for payload in std::io::stdin().lines().map_while(Result::ok) {
        let mut answer = String::new();
        let time = milliseconds(|| {
            let mut stream = UnixStream::connect(socket).unwrap();
            stream.write_all(format!("hook 1 {}\n{payload}", payload.len()).as_bytes()).unwrap();
            stream.read_to_string(&mut answer).unwrap();
        });
        if answer.starts_with(ANSWER.trim_end()) { println!("{time}") } else { println!("{answer:?}") }
    }
}
